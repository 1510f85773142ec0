//! How well each rating model predicts real games: `cargo bench --bench prediction -- FILE...`
//!
//! A file has a header, then a game a line, in order: `2004-08-06T18:13:50,0 1,2 3,1`. That is the
//! time, each team's players, and 1, 0.5 or 0 for the first team's result. Each game is predicted
//! and then learnt from. The decisive games of the second half are scored.

use std::collections::HashMap;
use std::time::SystemTime;

use anyhow::Context;
use muster::rating::{Model, Participant, Placing, Side};

struct Game<'a> {
    time: SystemTime,
    teams: [Vec<&'a str>; 2],
    result: f64,
}

fn main() -> anyhow::Result<()> {
    for path in std::env::args().skip(1).filter(|argument| !argument.starts_with("--")) {
        let text = std::fs::read_to_string(&path).with_context(|| path.clone())?;
        let games = text.lines().zip(1..).skip(1).map(|(line, number)| {
            parse(line).with_context(|| format!("{path}: line {number} is not a game"))
        });
        let games = games.collect::<Result<Vec<_>, _>>()?;
        for model in [Model::WengLin, Model::Elo] {
            let chances = chances_of_winners(model, &games);
            let count = chances.len() as f64;
            let loss = -chances.iter().map(|chance| chance.ln()).sum::<f64>() / count;
            let credit = |&chance: &f64| if chance == 0.5 { 0.5 } else { chance.round() };
            let right = 100.0 * chances.iter().map(credit).sum::<f64>() / count;
            println!("{path}: {model:?}: log loss {loss:.3}, {right:.1}% of {count} right");
        }
    }
    Ok(())
}

fn parse(line: &str) -> Option<Game<'_>> {
    let [time, first, second, result] = line.split(',').collect::<Vec<_>>().try_into().ok()?;
    Some(Game {
        time: humantime::parse_rfc3339_weak(time).ok()?,
        teams: [first, second].map(|team| team.split(' ').collect()),
        result: result.parse().ok()?,
    })
}

fn chances_of_winners(model: Model, games: &[Game<'_>]) -> Vec<f64> {
    let (mut known, mut chances) = (HashMap::new(), Vec::new());
    for (index, Game { time, teams, result }) in games.iter().enumerate() {
        let participant = |player| {
            let (skill, last) = known.get(player).copied().unwrap_or((model.newcomer(), *time));
            let days = time.duration_since(last).unwrap_or_default().as_secs() / 86_400;
            Participant { skill: model.after_idling(skill, days), party: 0, left: false }
        };
        let [first, second] =
            teams.each_ref().map(|team| team.iter().map(participant).collect::<Vec<_>>());
        let side = |team: &[Participant]| team.iter().map(|player| player.skill).collect::<Side>();
        if index >= games.len() / 2 && *result != 0.5 {
            let chance = model.win_chance(side(&first), side(&second));
            chances.push(if *result > 0.5 { chance } else { 1.0 - chance });
        }
        let skills = model.rate(&[
            Placing { rank: (*result < 0.5).into(), players: &first },
            Placing { rank: (*result > 0.5).into(), players: &second },
        ]);
        known.extend(teams.iter().flatten().zip(skills).map(|(&id, skill)| (id, (skill, *time))));
    }
    chances
}
