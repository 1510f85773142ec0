//! Copies a data directory while its node runs, and copies it back.
//!
//! A backup is a data directory as a crash at one moment would have left it, which has then been
//! recovered once to show that it can be. Its manifest has a digest of every file. Either copy is
//! made in a draft, so a failure leaves nothing that could be taken for a whole one.

mod files;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use serde::{Deserialize, Serialize};

use super::error::At;
use super::{Folder, PlayerSite, open};
use crate::config::Config;
use crate::engine::Recovery;
use files::{Draft, Moment};

const MANIFEST: &str = "backup.json";
const JOURNAL: &str = "journal";
/// What a node keeps in its data directory. The journal makes it one, and so is put in place last.
const PARTS: [&str; 5] = ["secret", "key.pem", "certificate.pem", "players", JOURNAL];

#[derive(Serialize, Deserialize)]
struct Manifest {
    /// Where the log ends.
    position: u64,
    /// The BLAKE3 digest of each file.
    files: BTreeMap<PathBuf, String>,
}

/// Returns the position at which the backup's log ends.
pub fn back_up(config: &Config, target: &Path, compact: bool) -> anyhow::Result<u64> {
    refuse_cluster(config)?;
    let (data_dir, embedded) = (&config.server.data_dir, config.players.postgres.is_none());
    ensure!(data_dir.join(JOURNAL).is_dir(), "{} holds no journal", data_dir.display());
    ensure!(embedded || !compact, "--compact would drop results that PostgreSQL may not have yet");
    let draft = Draft::within(target, &[&PARTS[..], &[MANIFEST]].concat())?;
    Moment::of(data_dir, &PARTS)?.copy_to(draft.path())?;
    let position =
        recover(config, draft.path(), embedded, compact).context("the copy cannot be recovered")?;

    let manifest = Manifest { position, files: files::digests(draft.path(), &PARTS)? };
    let path = draft.path().join(MANIFEST);
    fs::write(&path, serde_json::to_vec_pretty(&manifest)?).at(&path)?;
    draft.publish()?;
    Ok(position)
}

/// Returns the position at which the restored log ends.
pub fn restore(config: &Config, backup: &Path) -> anyhow::Result<u64> {
    refuse_cluster(config)?;
    let path = backup.join(MANIFEST);
    let manifest = fs::read(&path)
        .at(&path)
        .with_context(|| format!("{} is not a whole backup", backup.display()))?;
    let Manifest { position, files } = serde_json::from_slice(&manifest)
        .with_context(|| format!("{} is damaged", path.display()))?;
    let draft = Draft::within(&config.server.data_dir, &PARTS)?;
    files::copy(backup, &PARTS, files.keys(), draft.path())?;
    let found = files::digests(draft.path(), &PARTS)?;
    if let Some((name, _)) = files.iter().find(|&(name, digest)| found.get(name) != Some(digest)) {
        bail!(
            "{} is missing, or has changed since the backup was made",
            backup.join(name).display()
        );
    }
    draft.publish()?;
    Ok(position)
}

fn refuse_cluster(config: &Config) -> anyhow::Result<()> {
    ensure!(
        config.cluster.is_none(),
        "a cluster keeps its data in Valkey, and in PostgreSQL if it has that: use their own tools, \
         such as `valkey-cli --rdb` and then `pg_dump`"
    );
    Ok(())
}

/// Does with a copy what a start would, and returns where its log ends.
fn recover(config: &Config, copy: &Path, embedded: bool, compact: bool) -> anyhow::Result<u64> {
    let mut recovery = Recovery::simulated(Arc::clone(&config.rules));
    let opened = open(Folder::lock(copy)?, &mut recovery)?;
    recovery.finish(opened.clock)?;
    let end = opened.appender.position();
    if embedded {
        PlayerSite::settle_embedded(copy, Arc::clone(&config.rules), (opened.log(), end), compact)?;
    }
    if compact {
        opened.checkpointer.collapse(opened.last_complete, opened.clock)?;
    }
    Ok(end)
}
