//! A few players who keep running into each other, and their studio's backend.
//!
//! They know only what they are told, so much of what they send is out of date when it arrives.

use std::collections::BTreeMap;

use muster::model::{Caller, Role};
use muster::wire::{self, Body, Code, Command, Player, State, Status, TicketId};
use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::network::{Call, Client};
use crate::plan::{Dice, Plan, ROLES};
use crate::world::World;

pub const PLAYERS: usize = 20;

pub fn player_name(number: usize) -> String {
    format!("p{number}")
}

pub struct Crowd {
    people: Vec<Person>,
    /// The players of each ticket that a backend sent.
    rosters: BTreeMap<String, Vec<String>>,
    /// What each player made of each ready check.
    choices: BTreeMap<(String, String), Choice>,
    codes: Vec<String>,
    tickets_made: u64,
}

struct Person {
    /// The truth about them, which never changes.
    player: Player,
    /// The ticket that they think they are on, and how they follow it.
    ticket: Option<(String, Client)>,
    /// The party that they think they are in.
    party: wire::Party,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Choice {
    Accept,
    Decline,
    Cancel,
    Ignore,
}

impl Crowd {
    pub fn new(plan: &Plan, dice: &mut Dice) -> Self {
        let person = |number| {
            let ms = |&(site, _): &(&str, _)| {
                (site.to_owned(), f32::from(dice.random_range(10..110_u8)))
            };
            let latency = plan.sites.iter().map(ms).collect();
            let rating = dice.random_ratio(1, 2).then(|| dice.random_range(1250..1750).into());
            let roles = ROLES[dice.random_range(0..=ROLES.len())..].iter().map(|&role| role.into());
            let (id, roles) = (player_name(number), roles.collect());
            let player = Player { id, rating, latency, roles, ..Player::default() };
            Person { player, ticket: None, party: wire::Party::default() }
        };
        let (rosters, choices, codes) = Default::default();
        Self {
            people: (0..PLAYERS).map(person).collect(),
            rosters,
            choices,
            codes,
            tickets_made: 0,
        }
    }

    pub fn player(&self, id: &str) -> Option<&Player> {
        self.people.iter().map(|person| &person.player).find(|player| player.id == id)
    }
}

impl World {
    /// Somebody does something, again and again until the storm ends.
    pub fn act(&mut self) {
        if !self.is_stormy() {
            return;
        }
        let who = self.dice.random_range(0..PLAYERS);
        match self.crowd.people[who].ticket.clone() {
            _ if self.chance(15) => self.socialise(who),
            _ if self.chance(3) => self.trespass(who),
            _ if self.chance(3) => self.read_player(who),
            Some((ticket, client)) if self.chance(92) => self.fidget(who, ticket, client),
            _ => self.queue_up(who),
        }
        self.after(0..120, Self::act);
    }

    /// Queues two newcomers for every room or slot, and returns the number of those.
    pub fn send_wave(&mut self) -> usize {
        let sites = self.fleet.capacity(&self.plan);
        for (number, site) in sites.iter().flat_map(|site| [site; 2]).enumerate() {
            let (id, latency) = (format!("w{number}"), [(site.to_string(), 10.0)].into());
            let player = Player { id, rating: Some(1500.0), latency, ..Player::default() };
            let (id, queues) = (self.new_id(), vec!["duel".into()]);
            self.vouch(
                Client::Gateway,
                wire::Ticket { id, queues, region: None, players: vec![player] },
            );
        }
        sites.len()
    }

    pub fn read_all_players(&mut self) {
        (0..PLAYERS).for_each(|who| self.read_player(who));
    }

    pub fn crowd_hears(&mut self, client: Client, command: &Command, body: Body) {
        match (body, command) {
            (Body::Problem(problem), Command::Status(target) | Command::Resume(target))
                if problem.code() == Code::UnknownTicket =>
            {
                self.forget(&target.ticket);
            }
            (Body::Problem(_), Command::Join(wire::Ticket { id, .. })) => self.forget(id),
            (body, _) => self.learn(client, body),
        }
    }

    pub fn learn(&mut self, client: Client, body: Body) {
        match (body, client) {
            (Body::Status(status), _) => self.react(client, status),
            (Body::Notice(notice), _) if !notice.superseded => {
                notice
                    .tickets
                    .iter()
                    .for_each(|id| self.react(client, notice.status_of(id.clone())));
            }
            (Body::Party(party), Client::Player(who)) => {
                self.crowd.codes.push(party.code.clone());
                self.crowd.people[who].party = party;
            }
            _ => {}
        }
    }

    fn read_player(&mut self, who: usize) {
        let player = self.crowd.people[who].player.id.clone();
        self.send(Call::backend(Client::Http, Command::ReadPlayer(wire::PlayerId { player })));
    }

    fn call(&self, who: usize, client: Client, command: Command) -> Call {
        let Player { id, rating, .. } = &self.crowd.people[who].player;
        match client {
            Client::Player(_) => Call::new(
                client,
                Caller { rating: *rating, ..Caller::new(Role::Player, id) },
                command,
            ),
            _ => Call::backend(client, command),
        }
    }

    fn new_id(&mut self) -> String {
        self.crowd.tickets_made += 1;
        format!("t{}", self.crowd.tickets_made)
    }

    fn vouch(&mut self, client: Client, ticket: wire::Ticket) {
        let roster = ticket.players.iter().map(|player| player.id.clone()).collect();
        self.crowd.rosters.insert(ticket.id.clone(), roster);
        self.send(Call::backend(client, Command::Join(ticket)));
    }

    fn queue_up(&mut self, who: usize) {
        let options: [&[&str]; 5] =
            [&["duel"], &["duel"], &["squad"], &["duel", "squad"], &["squad", "duel"]];
        let queues =
            options.choose(&mut self.dice).unwrap().iter().map(|&name| name.into()).collect();
        let region =
            self.chance(30).then(|| self.plan.sites.choose(&mut self.dice).unwrap().1.into());
        let mut ticket = wire::Ticket { id: self.new_id(), queues, region, players: Vec::new() };
        let (id, own) = (ticket.id.clone(), Client::Player(who));
        let Person { player, party, .. } = &self.crowd.people[who];
        let leads = party.members.len() > 1 && party.members[0] == player.id;
        ticket.players.push(player.clone());
        if self.chance(10) {
            ticket.players[0].latency.clear();
        }
        let client = if leads {
            let (id, region, queues) = (ticket.id, ticket.region, vec!["squad".into()]);
            let request = wire::PartyTicket { id, queues, region, ..Default::default() };
            self.send(self.call(who, own, Command::QueueParty(request)));
            own
        } else if self.chance(50) {
            // A lie, which the token overrules.
            ticket.players[0].rating = Some(0.0);
            self.send(self.call(who, own, Command::Join(ticket)));
            own
        } else {
            if self.chance(25) {
                let friend = self.crowd.people.choose(&mut self.dice).unwrap();
                ticket.players.push(friend.player.clone());
                ticket.queues = vec!["squad".into()];
            }
            let client = if self.chance(75) { Client::Gateway } else { Client::Http };
            self.vouch(client, ticket);
            client
        };
        self.crowd.people[who].ticket.get_or_insert((id, client));
    }

    fn fidget(&mut self, who: usize, ticket: String, client: Client) {
        let Player { id: player, latency, .. } = self.crowd.people[who].player.clone();
        let command = match self.dice.random_range(0..100) {
            0..8 => Command::Cancel(TicketId { ticket }),
            8..18 => Command::ReportLatency(wire::LatencyReport { ticket, player, latency }),
            18..26 => Command::Leave(wire::PlayerOnTicket { ticket, player }),
            26..32 => return self.hang_up(client),
            32..45 => Command::Status(TicketId { ticket }),
            _ => Command::Resume(TicketId { ticket }),
        };
        self.send(self.call(who, client, command));
    }

    fn socialise(&mut self, who: usize) {
        let Person { player, party, .. } = &self.crowd.people[who];
        let (player, mate) = (Some(player.clone()), party.members.last().cloned());
        let recent = &self.crowd.codes[self.crowd.codes.len().saturating_sub(4)..];
        let code = recent.choose(&mut self.dice).cloned().unwrap_or_default();
        let command = match (self.dice.random_range(0..10), mate) {
            (0..3, None) => Command::CreateParty(wire::PartyEntry { player, code: String::new() }),
            (_, None) => Command::JoinParty(wire::PartyEntry { player, code }),
            (0..3, Some(player)) => Command::Kick(wire::Kick { player, ..Default::default() }),
            (3..6, _) => Command::Party(wire::PartyMember::default()),
            _ => {
                self.crowd.people[who].party = wire::Party::default();
                Command::LeaveParty(wire::PartyMember::default())
            }
        };
        self.send(self.call(who, Client::Player(who), command));
    }

    /// An outsider, whose token is good but who is on no ticket, meddles with somebody's.
    fn trespass(&mut self, who: usize) {
        let Person { player, ticket: Some((ticket, _)), .. } = &self.crowd.people[who] else {
            return;
        };
        let (ticket, player) = (ticket.clone(), player.id.clone());
        let answer = wire::ReadyAnswer {
            ticket: ticket.clone(),
            player: player.clone(),
            ..Default::default()
        };
        let command = match self.dice.random_range(0..5) {
            0 => Command::Cancel(TicketId { ticket }),
            1 => Command::Resume(TicketId { ticket }),
            2 => Command::Accept(answer),
            3 => Command::Decline(answer),
            _ => Command::Leave(wire::PlayerOnTicket { ticket, player }),
        };
        self.send_as_outsider(command);
    }

    pub fn send_as_outsider(&mut self, command: Command) {
        let role = if self.chance(50) { Role::Player } else { Role::Server };
        let call = Call::new(Client::Http, Caller::new(role, "outsider"), command);
        self.send(Call { trespass: true, ..call });
    }

    fn forget(&mut self, ticket: &str) {
        for person in &mut self.crowd.people {
            person.ticket.take_if(|(own, _)| own == ticket);
        }
    }

    fn react(&mut self, client: Client, status: Status) {
        if status.state() == State::Closed {
            return self.forget(&status.id);
        }
        let players = match client {
            Client::Player(who) => {
                self.crowd.people[who].ticket = Some((status.id.clone(), client));
                vec![self.crowd.people[who].player.id.clone()]
            }
            _ => self.crowd.rosters.get(&status.id).cloned().unwrap_or_default(),
        };
        if let Some(game) = status.r#match {
            self.players_arrive(game);
        } else if let Some(check) = status.ready_check {
            for player in players {
                let (ticket, match_id) = (status.id.clone(), check.match_id.clone());
                self.answer_check(client, wire::ReadyAnswer { ticket, player, match_id });
            }
        }
    }

    fn answer_check(&mut self, client: Client, mut answer: wire::ReadyAnswer) {
        let key = (answer.player.clone(), answer.match_id.clone());
        if self.crowd.choices.contains_key(&key) && !self.chance(20) {
            return;
        }
        let fresh = match self.dice.random_range(0..100) {
            _ if !self.is_stormy() => Choice::Accept,
            0..3 => Choice::Decline,
            3..6 => Choice::Cancel,
            6..9 => Choice::Ignore,
            _ => Choice::Accept,
        };
        if self.chance(20) {
            answer.match_id.clear();
        }
        let command = match *self.crowd.choices.entry(key).or_insert(fresh) {
            Choice::Accept => Command::Accept(answer),
            Choice::Decline => Command::Decline(answer),
            Choice::Cancel => Command::Cancel(TicketId { ticket: answer.ticket }),
            Choice::Ignore => return,
        };
        let who = if let Client::Player(who) = client { who } else { 0 };
        let call = self.call(who, client, command);
        self.after(0..1200, move |world| world.send(call));
    }
}
