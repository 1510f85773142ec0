//! Whether a ticket makes sense, whether it could ever match, and where it waits.

use std::collections::BTreeMap;
use std::time::Duration;

use smallvec::SmallVec;
use tinyvec::ArrayVec;

use super::company::check_wishes;
use super::{Queue, Rules, ShardId, limits};
use crate::wire::{self, Code, Problem};

/// The queues that a ticket names, by their places in [`Rules::queues`].
pub type Queues = ArrayVec<[u8; limits::TICKET_QUEUES]>;

/// Where a ticket waits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Placement {
    pub queues: Queues,
    pub region: u8,
    /// The caller named no region, so the ticket follows its latencies.
    pub roams: bool,
    /// A bit for each of `queues` in which it has waited long enough to be listed in every region.
    pub widened: u8,
}

/// Checks what must hold under any rules.
pub fn check_ticket(ticket: &wire::Ticket) -> Result<(), Problem> {
    check_id(&ticket.id, "the ticket's id")?;
    if !(1..=limits::MATCH_SIZE).contains(&ticket.players.len()) {
        let detail = format!("a ticket needs 1 to {} players", limits::MATCH_SIZE);
        return Err(Code::ImpossibleParty.because(detail));
    }
    for (index, player) in ticket.players.iter().enumerate() {
        check_player(player).map_err(|problem| Problem {
            detail: format!("players[{index}]: {}", problem.detail),
            ..problem
        })?;
        if ticket.players[..index].iter().any(|earlier| earlier.id == player.id) {
            let detail = format!("player {:?} is on the ticket twice", player.id);
            return Err(Code::ImpossibleParty.because(detail));
        }
    }
    Ok(())
}

pub fn check_latency(report: &BTreeMap<String, f32>) -> Result<(), Problem> {
    if report.len() > limits::LIST {
        let detail = format!("latency has more than {} entries", limits::LIST);
        return Err(Code::InvalidLatency.because(detail));
    }
    for (name, ms) in report {
        check_id(name, "a data centre's name")?;
        if !(0.0..=limits::LATENCY_MS).contains(ms) {
            let detail = format!("latency to {name:?} is {ms}, not 0 to {} ms", limits::LATENCY_MS);
            return Err(Code::InvalidLatency.because(detail));
        }
    }
    Ok(())
}

pub fn check_id(id: &str, what: &str) -> Result<(), Problem> {
    if (1..=limits::ID_BYTES).contains(&id.len()) {
        return Ok(());
    }
    let detail = format!("{what} has {} bytes, not 1 to {}", id.len(), limits::ID_BYTES);
    Err(Code::InvalidId.because(detail))
}

pub fn check_skill(rating: Option<f64>, uncertainty: Option<f64>) -> Result<(), Problem> {
    for (what, value, lowest) in
        [("rating", rating, -limits::RATING), ("uncertainty", uncertainty, 0.0)]
    {
        if let Some(value) = value.filter(|value| !(lowest..=limits::RATING).contains(value)) {
            let detail = format!("{what} is {value:?}, not a number from {lowest} to 1e9");
            return Err(Code::InvalidRating.because(detail));
        }
    }
    Ok(())
}

pub fn check_player(player: &wire::Player) -> Result<(), Problem> {
    check_id(&player.id, "the id")?;
    check_skill(player.rating, player.uncertainty)?;
    player.role_ratings.values().try_for_each(|&rating| check_skill(Some(rating), None))?;
    check_latency(&player.latency)?;
    check_list(player.platform.iter(), 1, "platform")?;
    check_list(player.roles.iter(), limits::LIST, "roles")?;
    check_list(player.role_ratings.keys(), limits::LIST, "role_ratings")?;
    check_list(player.blocks.iter(), limits::BLOCKS, "blocks")?;
    check_list(player.attributes.keys(), limits::LIST, "attributes")?;
    let mut attributes = player.attributes.values();
    attributes.try_for_each(|list| check_list(list.values.iter(), limits::LIST, "an attribute"))
}

fn check_list<'a>(
    mut list: impl ExactSizeIterator<Item = &'a String>,
    most: usize,
    what: &str,
) -> Result<(), Problem> {
    let detail = if list.len() > most {
        format!("{what} has more than {most} entries")
    } else if list.any(|entry| entry.len() > limits::ID_BYTES) {
        format!("{what} holds a value of more than {} bytes", limits::ID_BYTES)
    } else {
        return Ok(());
    };
    Err(Code::InvalidPlayer.because(detail))
}

impl Placement {
    /// Places a ticket that passed [`check_ticket`], or says why it could never match.
    pub fn of(ticket: &wire::Ticket, rules: &Rules) -> Result<Self, Problem> {
        let region = match &ticket.region {
            Some(name) => rules.find_region(name)?,
            None => {
                let name = |site: usize| &rules.datacenters[site].name;
                let latency =
                    |member: usize, site| ticket.players[member].latency.get(name(site)).copied();
                nearest_region(rules, ticket.players.len(), latency)
            }
        };
        if !(1..=limits::TICKET_QUEUES).contains(&ticket.queues.len()) {
            let detail = format!("a ticket names 1 to {} queues", limits::TICKET_QUEUES);
            return Err(Code::UnknownQueue.because(detail));
        }
        let mut queues = Queues::new();
        for name in &ticket.queues {
            let index = rules.find_queue(name)?;
            check_fit(ticket, &rules.queues[index], region, rules)?;
            if !queues.contains(&(index as u8)) {
                queues.push(index as u8);
            }
        }
        Ok(Self { queues, region: region as u8, roams: ticket.region.is_none(), widened: 0 })
    }

    /// The same placement after the ticket's latencies have changed.
    pub fn after_probing(self, ticket: &super::Ticket, rules: &Rules) -> Self {
        if !self.roams {
            return self;
        }
        let latency = |member, site| ticket.latency(member, site).map(f32::from);
        Self { region: nearest_region(rules, ticket.size(), latency) as u8, ..self }
    }

    /// The same placement after a wait.
    pub fn after_waiting(self, waited: Duration, rules: &Rules) -> Self {
        let due = self.widenings(rules).filter(|&(_, after)| after <= waited);
        Self { widened: due.fold(self.widened, |widened, (bit, _)| widened | bit), ..self }
    }

    /// The wait after which [`Self::after_waiting`] next gives another placement.
    pub fn next_widening(&self, rules: &Rules) -> Option<Duration> {
        self.widenings(rules).map(|(_, after)| after).min()
    }

    fn widenings(&self, rules: &Rules) -> impl Iterator<Item = (u8, Duration)> {
        let queues = self.queues.iter().zip(0..).map(|(&queue, place)| (queue, 1 << place));
        let narrow = queues.filter(|(_, bit)| self.widened & bit == 0);
        narrow.filter_map(|(queue, bit)| {
            Some((bit, rules.queues[usize::from(queue)].other_regions_after?))
        })
    }

    /// The shards that list the ticket.
    pub fn shards(&self, rules: &Rules) -> SmallVec<[ShardId; limits::TICKET_QUEUES]> {
        let (mut shards, own) = (SmallVec::new(), usize::from(self.region));
        for (place, &queue) in self.queues.iter().enumerate() {
            let regions =
                if self.widened >> place & 1 == 0 { own..own + 1 } else { 0..rules.regions.len() };
            shards.extend(regions.map(|region| rules.shard(queue.into(), region)));
        }
        shards
    }

    /// The first of those in which it may wait longest, and whose deadline is therefore its own.
    pub fn home(&self, rules: &Rules) -> ShardId {
        let shards = self.shards(rules).into_iter().rev();
        shards.max_by_key(|&shard| rules.queue_of(shard).max_wait).expect("a ticket has a queue")
    }
}

/// The region of the data centre that most members measured, with the lowest worst latency.
fn nearest_region(
    rules: &Rules,
    members: usize,
    latency: impl Fn(usize, usize) -> Option<f32>,
) -> usize {
    if rules.regions.len() == 1 {
        return 0;
    }
    let rank = |site| {
        let measured = (0..members).filter_map(|member| latency(member, site));
        let (count, worst) =
            measured.fold((0, 0), |(n, worst), ms| (n + 1, worst.max(ms.ceil() as u16)));
        (count > 0).then_some((members - count, worst, site))
    };
    let nearest = (0..rules.datacenters.len()).filter_map(rank).min();
    nearest.map_or(0, |(.., site)| rules.datacenters[site].region)
}

fn check_fit(
    ticket: &wire::Ticket,
    queue: &Queue,
    region: usize,
    rules: &Rules,
) -> Result<(), Problem> {
    if ticket.players.len() > queue.max_party {
        let (name, most, size) = (&queue.name, queue.max_party, ticket.players.len());
        let detail = format!("queue {name:?} takes parties of at most {most}, and this has {size}");
        return Err(Code::ImpossibleParty.because(detail));
    }
    check_wishes(&ticket.players, queue)?;
    let Some(band) = queue.latency_band else { return Ok(()) };
    let region = &rules.regions[region];
    let reachable = region.sites.iter().any(|site| {
        let name = &rules.datacenters[site].name;
        // A member who has reported nothing yet may still do so.
        let mut reports =
            ticket.players.iter().map(|player| &player.latency).filter(|r| !r.is_empty());
        reports.all(|report| report.get(name).is_some_and(|&ms| f64::from(ms.ceil()) <= band.max))
    });
    if reachable {
        return Ok(());
    }
    Err(Code::LatencyTooHigh.because(format!(
        "queue {:?} needs a data centre of region {:?} that every player reaches within {} ms",
        queue.name, region.name, band.max
    )))
}
