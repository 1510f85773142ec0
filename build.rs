//! Generates the Rust types of the two schemas in `src/wire`, with their JSON form.

const READ: &str = "#[derive(serde::Deserialize)] #[serde(deny_unknown_fields)]";
const WRITE: &str = "#[derive(serde::Serialize)]";
const OPTIONAL: &str =
    r#"#[serde(default, skip_serializing_if = "crate::wire::json::is_default")]"#;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=src/wire/muster.proto");
    println!("cargo::rerun-if-changed=src/wire/journal.proto");
    let mut config = prost_build::Config::new();
    config.btree_map(["."]).bytes([".muster.journal"]);
    config.boxed(".muster.Problem.match");

    for message in ["Ticket", "Player", "Registration", "ServerPoll", "ServerInstance"] {
        config.message_attribute(format!(".muster.{message}"), READ);
    }
    for message in ["Ticket", "Player", "Attribute", "Status", "Waiting", "Match", "Team", "Seat"] {
        config.message_attribute(format!(".muster.{message}"), WRITE);
    }
    config.message_attribute(".muster.Attribute", "#[serde(transparent)]");
    for message in [
        "Done",
        "ReadyCheck",
        "Party",
        "GameServer",
        "Registered",
        "Orders",
        "Allocation",
        "Attempt",
        "MatchRoster",
        "Fleet",
        "FleetSite",
    ] {
        config.message_attribute(format!(".muster.{message}"), WRITE);
    }
    for field in [
        "Done.max_frame",
        "Ticket.region",
        "Player.rating",
        "Player.uncertainty",
        "Player.latency",
        "Player.roles",
        "Player.platform",
        "Player.crossplay",
        "Player.blocks",
        "Player.attributes",
        "Player.role_ratings",
        "Status.reason",
        "Status.match",
        "Status.waiting",
        "Waiting.latency_band",
        "Waiting.wait_p50",
        "Waiting.wait_p80",
        "Match.datacenter",
        "Team.bots",
        "Seat.role",
        "Seat.token",
        "Match.server",
        "Status.ready_check",
        "Waiting.setback",
        "Party.ticket",
        "FleetSite.datacenter",
        "ServerPoll.wait",
        "ServerPoll.drain",
    ] {
        config.field_attribute(format!(".muster.{field}"), OPTIONAL);
    }
    for field in ["ReadyCheck.match_id", "Attempt.match_id"] {
        config.field_attribute(format!(".muster.{field}"), r#"#[serde(rename = "match")]"#);
    }

    for message in ["NewRatings", "NewRating", "EventQuery"] {
        config.message_attribute(format!(".muster.{message}"), READ);
    }
    for message in ["PlayerRecord", "Standing", "RatingChange", "Penalty", "NewRating"] {
        config.message_attribute(format!(".muster.{message}"), WRITE);
    }
    for field in [
        "RatingChange.match",
        "RatingChange.place",
        "RatingChange.left",
        "NewRating.uncertainty",
        "NewRating.games",
        "EventQuery.limit",
        "EventQuery.wait_ms",
    ] {
        config.field_attribute(format!(".muster.{field}"), OPTIONAL);
    }
    // HTTP says this with its status code.
    config.field_attribute(".muster.Status.repeat", "#[serde(skip)]");

    for name in ["State", "Reason", "Need", "Code"] {
        let attribute = format!(r#"{WRITE} #[serde(rename_all = "snake_case")]"#);
        config.enum_attribute(format!(".muster.{name}"), attribute);
    }
    for (field, name) in [
        ("Status.state", "State"),
        ("Status.reason", "Reason"),
        ("Waiting.need", "Need"),
        ("Waiting.setback", "Reason"),
    ] {
        let attribute =
            format!(r#"#[serde(serialize_with = "crate::wire::json::by_name::<{name}, _>")]"#);
        config.field_attribute(format!(".muster.{field}"), attribute);
    }

    config.compile_fds(protox::compile(["muster.proto", "journal.proto"], ["src/wire"])?)?;
    Ok(())
}
