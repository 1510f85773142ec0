use super::{Desk, Files, scratch};
use crate::store::format::{HEADER, VERSION, intact_length};

const FIRST: &str = "0000000001.log";

fn written(segment: &[u8]) -> usize {
    intact_length(segment, FIRST.as_ref()).unwrap()
}

/// The files after `rounds`, a checkpoint if asked for, six more rounds and a spare segment.
fn journal(rounds: u32, checkpoint: bool) -> Files {
    let data_dir = scratch();
    let mut desk = Desk::open(data_dir.path()).unwrap();
    desk.play_and_sync(0..rounds);
    if checkpoint {
        desk.journal.checkpointer.take(desk.journal.last_complete).unwrap();
    }
    desk.play_and_sync(rounds..rounds + 6);
    desk.journal.spares.make().unwrap();
    Files::of(data_dir.path())
}

/// Why the files cannot be opened. Trying must leave them as they are.
fn refusal(files: &Files) -> String {
    let data_dir = files.lay_out();
    let error = Desk::open(data_dir.path()).err().expect("the journal was opened");
    assert!(Files::of(data_dir.path()) == *files, "the files changed before: {error}");
    error.to_string()
}

#[test]
fn a_tail_torn_at_any_byte_loses_only_its_own_frame() {
    for earlier in [&[][..], &["kept"]] {
        let data_dir = scratch();
        let mut desk = Desk::open(data_dir.path()).unwrap();
        for name in earlier {
            desk.join(name, 0.0);
            desk.sync();
        }
        let start = written(&Files::of(data_dir.path()).0[FIRST]);
        desk.join("torn", 100.0);
        desk.sync();
        desk.journal.spares.make().unwrap();
        let files = Files::of(data_dir.path());
        let end = written(&files.0[FIRST]);

        // The start of a write may land without its end, or the end without its start.
        let tears = (start..end).flat_map(|at| {
            [
                files.with(FIRST, |bytes| bytes[at..].fill(0)),
                files.with(FIRST, |bytes| bytes.truncate(at)),
                files.with(FIRST, |bytes| bytes[start..=at].fill(0)),
            ]
        });
        for torn in tears.filter(|torn| *torn != files) {
            let data_dir = torn.lay_out();
            let mut desk = Desk::open(data_dir.path()).unwrap();
            desk.join("next", 200.0);
            desk.sync();
            drop(desk);
            let seen =
                Desk::open(data_dir.path()).unwrap().see(["kept", "torn", "next"].map(Into::into));
            let known: Vec<_> = seen.iter().map(|seen| seen != "unknown").collect();
            assert_eq!(known, [!earlier.is_empty(), false, true]);
        }
    }
}

#[test]
fn a_flipped_bit_anywhere_before_the_last_frame_is_refused_by_name() {
    let data_dir = scratch();
    let mut desk = Desk::open(data_dir.path()).unwrap();
    desk.play(1);
    desk.sync();
    let first_frame = written(&Files::of(data_dir.path()).0[FIRST]);
    desk.play_and_sync(2..3);
    let files = Files::of(data_dir.path());
    for at in HEADER..first_frame {
        let refusal = refusal(&files.with(FIRST, |bytes| bytes[at] ^= 1 << (at % 8)));
        assert!(refusal.contains(&format!("{FIRST} is damaged at byte {HEADER}")), "{refusal}");
    }
}

#[test]
fn damage_to_any_older_file_is_refused_by_name() {
    let files = journal(12, true);
    let older = [".outcomes", ".checkpoint", ".log"].map(|kind| files.named(kind).remove(0));
    for name in older {
        for at in (0..written(&files.0[&name])).step_by(13) {
            let refusal = refusal(&files.with(&name, |bytes| bytes[at] ^= 0x10));
            assert!(refusal.contains(&name), "byte {at} of {name}: {refusal}");
        }
    }
}

#[test]
fn an_older_file_that_is_cut_short_is_refused() {
    let files = journal(12, true);
    for kind in [".outcomes", ".checkpoint", ".log"] {
        let name = files.named(kind).remove(0);
        let whole = written(&files.0[&name]);
        // Twenty bytes are the empty frame that ends a checkpoint.
        for length in [0, HEADER, whole - 20, whole - 1] {
            let refusal = refusal(&files.with(&name, |bytes| bytes.truncate(length)));
            assert!(refusal.contains("is damaged"), "{name} at {length}: {refusal}");
        }
    }
}

#[test]
fn any_missing_segment_is_refused_by_name() {
    let files = journal(12, false);
    let mut segments = files.named(".log");
    segments.pop().expect("the spare");
    assert!(segments.len() > 2);
    for name in segments {
        let mut files = files.clone();
        files.0.remove(&name);
        assert!(refusal(&files).contains(&format!("{name} is missing")));
    }
}

#[test]
fn a_missing_checkpoint_is_refused() {
    let mut files = journal(12, true);
    files.0.retain(|name, _| !name.ends_with(".checkpoint"));
    assert!(refusal(&files).contains("or the checkpoint that replaced it"));
}

#[test]
fn another_format_version_is_refused_with_both_numbers() {
    let files = journal(0, false).with(FIRST, |bytes| bytes[HEADER - 4] = 99);
    let expected = format!("{FIRST} has format version 99, and this build reads version {VERSION}");
    assert!(refusal(&files).ends_with(&expected));
}

#[test]
fn files_that_are_not_the_journals_are_left_alone() {
    let mut files = journal(0, false);
    let strangers = ["7.log", "0000000001.log.bak", ".DS_Store"];
    files.0.extend(strangers.map(|name| (name.to_owned(), b"notes".to_vec())));
    let data_dir = files.lay_out();
    Desk::open(data_dir.path()).unwrap();
    let after = Files::of(data_dir.path());
    assert!(strangers.iter().all(|name| after.0[*name] == b"notes"));
}
