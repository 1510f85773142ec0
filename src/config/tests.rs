use std::time::Duration;

use super::Config;

const DUEL: &str = "[queue.duel]\nteams = 2\nteam_size = 1\n";

#[track_caller]
fn assert_fault(text: &str, line: usize, key: &str, message: &str) {
    let fault = Config::parse(text).expect_err(text);
    assert_eq!((fault.line, &fault.key[..]), (line, key), "{fault}");
    assert!(fault.message.contains(message), "{fault}");
}

#[test]
fn no_file_means_a_duel_and_a_ranked_queue_on_loopback() {
    let Config { server, rules, .. } = Config::default();
    let queues: Vec<_> = rules.queues.iter().map(|queue| (&*queue.name, queue.seats())).collect();
    assert_eq!(queues, [("duel", 2), ("ranked", 10)]);
    assert!(server.listen.ip().is_loopback());
}

#[test]
fn a_queue_needs_only_its_shape() {
    let rules = Config::parse("[queue.squads]\nteams = 3\nteam_size = 4").unwrap().rules;
    let queue = &rules.queues[0];
    assert_eq!((rules.queues.len(), queue.seats(), queue.max_party), (1, 12, 4));
    assert_eq!((queue.tick.as_millis(), queue.max_wait.as_secs()), (500, 120));
    assert_eq!(queue.rescue_after, Some(Duration::from_secs(60)));
}

#[test]
fn a_fault_in_a_queue_names_its_line_and_key() {
    for (setting, key, message) in [
        ("tik = \"1s\"", "tik", "unknown field"),
        ("tick = 500", "tick", "duration"),
        ("tick = \"soon\"", "tick", "duration"),
        ("tick = \"0s\"", "tick", "1ms"),
        ("max_wait = \"100ms\"", "max_wait", "shorter than the tick"),
        ("alternate = { every = \"1m\", max_party = 1 }", "alternate.max_party", "unknown field"),
        ("alternate = { every = \"1m\", rating_band = -1 }", "alternate.rating_band", "outside"),
        ("alternate = { every = \"1ms\" }", "alternate.every", "shorter than the tick"),
        ("max_party = 2", "max_party", "outside 1 to 1"),
        ("max_party = -1", "max_party", "-1"),
        ("rescue_after = \"no\"", "rescue_after", "never"),
        ("rating_band = -5", "rating_band", "outside 0"),
        ("rating_band = nan", "rating_band", "NaN"),
        ("rating_band = \"100\"", "rating_band", "without quotes"),
        ("rating_band = { start = 50, per_second = 1, max = 10 }", "rating_band.max", "outside 50"),
        ("max_wait = 60", "max_wait", "such as \"60s\""),
        ("rating_band = { start = 50, max = 90 }", "rating_band.per_second", "missing"),
        ("rating_band = { begin = 50 }", "rating_band.begin", "unknown field"),
        ("rating_band = { steps = [[\"5s\", 50]] }", "rating_band.steps", "0s"),
        ("rating_band = { steps = [[\"0s\", 50], [\"5s\", 9]] }", "rating_band.steps", "narrower"),
        ("rating_band = { wait_price = 0 }", "rating_band.wait_price", "outside"),
        ("rating_band = { wait_price = 2, start = 5 }", "rating_band.wait_price", "no other key"),
        ("roles = { tank = 1, healer = 1 }", "roles", "add up to 2 seats"),
        ("roles = { tank = 1, healer = 0 }", "roles.healer", "outside 1"),
        ("same = [\"\"]", "same", "the name"),
        ("min_win_chance = 0.7", "min_win_chance", "outside 0 to 0.5"),
        ("bots_after = \"3m\"", "bots_after", "no ticket waits"),
        ("smaller = [{ after = \"9s\" }]", "smaller", "lower `teams`"),
        ("smaller = [{ after = \"9s\", teams = 3 }]", "smaller", "outside 1 to 2"),
        ("latency_band = 80", "latency_band", "needs data centres"),
        ("party_rating.strongest_weight = 2", "party_rating.strongest_weight", "outside 0 to 1"),
    ] {
        assert_fault(&format!("{DUEL}{setting}\n"), 4, &format!("queue.duel.{key}"), message);
    }
}

#[test]
fn an_impossible_shape_names_its_line_and_key() {
    let twins = "teams = [{ name = 'a', size = 1 }, { name = 'a', size = 1 }]";
    for (shape, line, key, message) in [
        ("team_size = 1", 2, "queue.q", "missing field `teams`"),
        ("teams = 2", 2, "queue.q.team_size", "missing"),
        ("teams = 0\nteam_size = 1", 3, "queue.q.teams", "outside 1"),
        ("teams = 3\nteam_size = 100", 3, "queue.q.teams", "this has 300"),
        ("teams = []", 3, "queue.q.teams", "this has 0"),
        (twins, 3, "queue.q.teams", "two teams"),
    ] {
        assert_fault(&format!("# Rules\n[queue.q]\n{shape}"), line, key, message);
    }
}

#[test]
fn a_fault_in_the_server_or_a_region_names_its_line_and_key() {
    for (text, key, message) in [
        ("[server]\nlisten = \"7440\"", "server.listen", "socket address"),
        ("[server]\nlisten = \"0.0.0.0:7440\"", "server.listen", "in the clear"),
        ("[server]\nlisten = \"127.0.0.1:65535\"", "server.listen", "that many ports"),
        ("[server]\nrooms = 0", "server.rooms", "outside 1"),
        ("\n[sever]", "sever", "unknown field"),
        ("[region.eu]\ndatacenters = \"paris\"", "region.eu.datacenters", "sequence"),
        ("[region.eu]\ndatacenters = [\"a\", \"a\"]", "region.eu.datacenters", "twice"),
        ("[region.eu]\nbeacons = { a = \"a:1\" }", "region.eu.beacons.a", "not one of"),
    ] {
        assert_fault(text, 2, key, message);
    }
}

#[test]
fn broken_toml_shows_its_line() {
    assert_fault(&format!("{DUEL}tick = 500ms"), 4, "tick = 500ms", "");
    assert_fault(&format!("{DUEL}teams = 3"), 4, "teams = 3", "duplicate");
    assert_fault("[server]\rrooms = 1", 1, "[server] rooms = 1", "carriage return");
}

#[test]
fn a_file_as_windows_saves_it_reads_the_same() {
    let windows = format!("\u{feff}{}", DUEL.replace('\n', "\r\n"));
    let read = |text| format!("{:?}", Config::parse(text).unwrap());
    assert_eq!(read(&windows), read(DUEL));
    assert_fault(&format!("{windows}max_party = 9\r\n"), 4, "queue.duel.max_party", "outside");
}

#[test]
fn kafka_is_refused_by_a_build_that_has_none() {
    let refusal = Config::parse("[kafka]\nbrokers = ['kafka:9092']").err();
    let names_the_cure = refusal.map(|refusal| refusal.message.contains("`--features kafka`"));
    assert_eq!(names_the_cure, (!cfg!(feature = "kafka")).then_some(true));
}
