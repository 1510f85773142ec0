//! `muster demo`: a throwaway node, simulated players, and their matches as they form.

use std::io::Write;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use futures_util::future::{join_all, try_join_all};
use tokio::sync::mpsc;

use crate::client::sim::{Formed, Plan, Run, Target, Via};
use crate::config::Config;
use crate::node::Node;
use crate::wire::Match;

const CONFIG: &str = r#"
    server.listen = "127.0.0.1:0"
    region.europe.datacenters = ["frankfurt", "london", "madrid"]
    queue.duel = { teams = 2, team_size = 1 }
    queue.ranked = { teams = 2, team_size = 5 }"#;
/// Arrivals a second in each queue: a few matches a second in all, slow enough to read.
const RATES: [f64; 2] = [3.0, 20.0];
/// Long enough for rooms to fill, short enough to see them used again.
const PLAY_TIME: Duration = Duration::from_secs(10);

const FAINT: Style = Style::new().dimmed();
const STRONG: Style = Style::new().bold();
const LEFT: Style = AnsiColor::Cyan.on_default();
const RIGHT: Style = AnsiColor::Magenta.on_default();

#[derive(clap::Args)]
pub struct Demo {
    /// Stop after this long [default: at Ctrl-C]
    #[arg(long, value_parser = humantime::parse_duration)]
    duration: Option<Duration>,
}

impl Demo {
    pub fn run(self) -> anyhow::Result<()> {
        let folder = tempfile::Builder::new().prefix("muster-demo-").tempdir()?;
        let mut config = Config::parse(CONFIG)?;
        config.server.data_dir = folder.path().to_owned();
        let node = Node::start(config.clone())?;
        let shards = config.rules.shards().map(|shard| node.quic_address(shard)).collect();
        let target = Target::new(&config, node.http_address(), shards, "localhost".into())?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let outcome = runtime.block_on(demo(&target, self.duration.unwrap_or(Duration::MAX)));
        node.stop().and(outcome)
    }
}

async fn demo(target: &Target, duration: Duration) -> anyhow::Result<()> {
    let (sender, mut matches) = mpsc::unbounded_channel();
    let mut runs = Vec::new();
    for (queue, rate) in RATES.into_iter().enumerate() {
        let (via, connections, play_time) = (Via::Gateway, Some(1), PLAY_TIME);
        let plan = Plan {
            queue,
            via,
            rate,
            duration,
            connections,
            waiting: 0,
            returning: None,
            play_time,
            simulate_servers: true,
        };
        let mut run = Run::connect(target, plan).await?;
        let sender = sender.clone();
        run.on_match(move |formed| drop(sender.send(describe(&formed))));
        runs.push(run);
    }

    let mut out = anstream::stdout();
    writeln!(out, "{STRONG}Muster{STRONG:#} is running at http://{}", target.http)?;
    writeln!(out, "Simulated players are joining `duel` (1v1) and `ranked` (5v5) over QUIC.")?;
    writeln!(
        out,
        "{FAINT}Numbers are ratings, and + joins a party. Ctrl-C ends the demo.{FAINT:#}\n"
    )?;
    let show = async {
        // Ends if the output is closed, as by `head`.
        while let Some(text) = matches.recv().await
            && writeln!(out, "{text}").is_ok()
        {}
    };
    tokio::select! {
        arrivals = try_join_all(runs.iter_mut().map(Run::arrive)) => drop(arrivals?),
        _ = tokio::signal::ctrl_c() => {}
        () = show => return Ok(()),
    }

    let reports = join_all(runs.into_iter().map(Run::finish)).await;
    while let Ok(text) = matches.try_recv() {
        writeln!(out, "{text}")?;
    }
    writeln!(out)?;
    for (queue, report) in target.rules.queues.iter().zip(reports) {
        writeln!(
            out,
            "{STRONG}{:<6}{STRONG:#}  {} tickets joined, {} played in {} matches, {} lost",
            queue.name, report.joins, report.matched, report.results, report.lost
        )?;
    }
    Ok(())
}

fn describe(formed: &Formed) -> String {
    let [(left, left_mean), (right, right_mean)] = [0, 1].map(|team| {
        let parties = formed.parties(team);
        let ratings = parties.concat();
        let party = |ratings: &Vec<f64>| {
            ratings.iter().map(|rating| format!("{rating:4.0}")).collect::<Vec<_>>().join("+")
        };
        let seats = parties.iter().map(party).collect::<Vec<_>>().join(" ");
        (seats, ratings.iter().sum::<f64>() / ratings.len() as f64)
    });
    let Match { queue, room, .. } = formed.game;
    let (datacenter, gap) = (formed.game.datacenter(), (left_mean - right_mean).abs());
    let wait = formed.longest_wait().as_secs_f64();
    format!(
        "{STRONG}{queue:<6}{STRONG:#}  {LEFT}{left:>24}{LEFT:#} v {RIGHT}{right:<24}{RIGHT:#}  \
         {FAINT}gap {gap:3.0}  waited {wait:4.1} s  {datacenter}, room {room}{FAINT:#}"
    )
}
