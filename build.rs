//! Generates the Rust types of the two schemas in `src/wire`. Every message of the client protocol
//! also gets a JSON form, and an OpenAPI schema of that form.

use std::collections::BTreeSet;

/// What JSON may leave out, besides `optional` fields and messages. Any other field is required.
const OPTIONAL: &[&str] = &[
    "Player.latency",
    "Player.roles",
    "Player.blocks",
    "Player.attributes",
    "Done.max_frame",
    "Player.role_ratings",
    "Team.bots",
    "Status.reason",
    "Status.repeat",
    "Notice.reason",
    "Notice.superseded",
    "Waiting.setback",
    "TicketId.ticket",
    "Watch.ticket",
    "Watch.state",
    "PlayerId.player",
    "PlayerOnTicket.ticket",
    "PlayerOnTicket.player",
    "LatencyReport.ticket",
    "LatencyReport.player",
    "ReadyAnswer.ticket",
    "ReadyAnswer.player",
    "ReadyAnswer.match_id",
    "PartyEntry.code",
    "PartyMember.player",
    "PartyTicket.leader",
    "Kick.leader",
    "MatchResult.leavers",
    "ServerPoll.wait",
    "ServerPoll.drain",
    "RatingChange.place",
    "RatingChange.left",
    "EventQuery.limit",
    "EventQuery.wait_ms",
    "OverviewQuery.seconds",
    "QueueInfo.paused",
];

const JSON: &str = "#[derive(serde::Serialize, serde::Deserialize, utoipa::ToSchema)]";
const SNAKE_CASE: &str = r#"#[serde(rename_all = "snake_case")]"#;
/// `remote` leaves the traits to `objects_only!`, in `src/wire/json.rs`.
const STRICT: &str = r#"#[serde(deny_unknown_fields, remote = "Self", expecting = "an object")]"#;
const OMITTED: &str = r#"#[serde(default, skip_serializing_if = "crate::wire::json::is_default")]"#;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=src/wire/muster.proto");
    println!("cargo::rerun-if-changed=src/wire/journal.proto");
    let schemas = protox::compile(["muster.proto", "journal.proto"], ["src/wire"])?;
    let mut config = prost_build::Config::new();
    config.btree_map(["."]).bytes([".muster.journal"]);
    for rare in ["Problem.match", "Response.body.overview", "Response.body.explanation"] {
        config.boxed(format!(".muster.{rare}"));
    }

    let protocol =
        schemas.file.iter().find(|file| file.package() == "muster").ok_or("no schema")?;
    let short = |path: &str| path.trim_start_matches(".muster.").to_owned();
    let enums: BTreeSet<_> = protocol.enum_type.iter().map(|each| each.name().to_owned()).collect();
    for name in &enums {
        config.enum_attribute(format!(".muster.{name}"), format!("{JSON} {SNAKE_CASE}"));
    }

    // An unknown key in a request is a mistake. In a response, it is a newer node's.
    let (mut requests, mut unvisited) = (BTreeSet::new(), vec!["Request".to_owned()]);
    while let Some(name) = unvisited.pop() {
        let message = protocol.message_type.iter().find(|message| message.name() == name);
        if let Some(message) = message.filter(|_| requests.insert(name)) {
            unvisited.extend(message.field.iter().map(|field| short(field.type_name())));
        }
    }

    // `src/wire/json.rs` has the rest of these three.
    config.message_attribute(
        ".muster.Attribute",
        "#[derive(serde::Serialize)] #[serde(transparent)]",
    );
    for (message, oneof) in [("Request", "command"), ("Response", "body")] {
        config.message_attribute(format!(".muster.{message}"), "#[derive(serde::Serialize)]");
        config.enum_attribute(format!(".muster.{message}.{oneof}"), format!("{JSON} {SNAKE_CASE}"));
        // With a leading dot, this would reach the variants too.
        config.field_attribute(format!("{message}.{oneof}"), "#[serde(flatten)]");
    }

    let mut strict_messages = Vec::new();
    for message in &protocol.message_type {
        let name = message.name();
        if ["Attribute", "Request", "Response"].contains(&name) {
            continue;
        }
        let strict = if requests.contains(name) { STRICT } else { "" };
        strict_messages.extend(requests.get(name).map(String::as_str));
        config.message_attribute(format!(".muster.{name}"), format!("{JSON} {strict}"));
        for field in &message.field {
            let (path, kind) = (format!("{name}.{}", field.name()), short(field.type_name()));
            let mut add = |attribute: &str| {
                config.field_attribute(format!(".muster.{path}"), attribute);
            };
            let repeated = field.label().as_str_name() == "LABEL_REPEATED";
            let is_message = field.r#type().as_str_name() == "TYPE_MESSAGE" && !repeated;
            if field.proto3_optional() || is_message || OPTIONAL.contains(&&*path) {
                add(OMITTED);
            }
            if enums.contains(&kind) {
                add(&format!(
                    r#"#[serde(serialize_with = "crate::wire::json::by_name::<{kind}, _>")]
                    #[serde(deserialize_with = "crate::wire::json::from_name::<{kind}, _>")]
                    #[schema(value_type = {kind})]"#
                ));
            }
            if field.name() == "match_id" {
                add(r#"#[serde(rename = "match")]"#);
            }
        }
    }
    let path = std::env::var("OUT_DIR")? + "/objects_only.rs";
    std::fs::write(path, format!("objects_only!({});", strict_messages.join(", ")))?;
    let query = "#[derive(utoipa::IntoParams)] #[into_params(parameter_in = Query)]";
    config.message_attribute(".muster.EventQuery", query);
    config.message_attribute(".muster.OverviewQuery", query);
    let objects =
        r#"#[serde(with = "crate::wire::json::objects")] #[schema(value_type = Vec<Object>)]"#;
    config.field_attribute(".muster.EventPage.events", objects);

    Ok(config.compile_fds(schemas)?)
}
