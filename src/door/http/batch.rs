//! Many commands in one request.

use axum::Json;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use super::extract::{Bearer, Sent};
use crate::model::{Role, limits};
use crate::wire::{Body, Code, Command, Problem};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(run_batch))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Batch {
    #[schema(max_items = 1000)]
    commands: Vec<Command>,
}

#[derive(Serialize, ToSchema)]
struct BatchAnswers {
    /// One for each command, in the same order.
    answers: Vec<Body>,
}

/// Run several commands at once
///
/// Each succeeds or fails by itself, and none may count on another having finished.
#[utoipa::path(post, path = "/v1/batch", request_body = Batch,
    responses((status = 200, body = BatchAnswers)))]
async fn run_batch(
    Bearer { caller, hub, reception }: Bearer,
    Sent(Batch { mut commands }): Sent<Batch>,
) -> Result<Json<BatchAnswers>, Problem> {
    if caller.role == Role::Player {
        return Err(Code::Forbidden.because("a player sends one command at a time"));
    }
    if commands.len() > limits::BATCH {
        let detail = format!("a batch may have at most {} commands", limits::BATCH);
        return Err(Code::TooLarge.because(detail));
    }
    let mut screened = Vec::with_capacity(commands.len());
    commands.retain(|command| {
        let answer = refuse_wait(command).or_else(|| reception.screen(&caller, command));
        screened.push_mut(answer).is_none()
    });
    let mut served = hub.call_all(&caller, commands).await?.into_iter();
    let answers = screened.into_iter().filter_map(|answer| answer.or_else(|| served.next()));
    Ok(Json(BatchAnswers { answers: answers.collect() }))
}

fn refuse_wait(command: &Command) -> Option<Body> {
    let waits = match command {
        Command::Watch(watch) => watch.wait_ms > 0,
        Command::ReadEvents(query) => query.wait_ms > 0,
        Command::Poll(poll) => poll.wait,
        Command::Roster(query) => query.after.is_some(),
        _ => false,
    };
    waits.then(|| Body::Problem(Code::WrongState.because("a long poll would hold up its batch")))
}
