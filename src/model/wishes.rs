//! What a party asks of a match besides its ratings and latencies: roles, company and attributes.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use crate::wire;

/// A name, an id or a value, hashed so that comparing two is one instruction. It is never stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Label(pub u64);

impl Label {
    pub fn of(text: &str) -> Self {
        Self(foldhash::quality::FixedState::default().hash_one(text))
    }

    /// A label for this one followed by another.
    pub fn then(self, other: Self) -> Self {
        Self(foldhash::quality::FixedState::default().hash_one((self, other)))
    }
}

/// The strictest of the members' wishes. It means the same in any queue.
#[derive(Debug)]
pub struct Wishes {
    /// `None` if the members' platforms differ. Naming no platform counts as one.
    pub platform: Option<Label>,
    pub crossplay: bool,
    pub blocks: Box<[Label]>,
    /// The attributes and values that every member has, in order.
    attributes: Box<[(Label, Label)]>,
    /// Members and their roles, each member's favourite first.
    roles: Box<[(u8, Label)]>,
    role_ratings: Box<[(u8, Label, f64)]>,
}

impl Wishes {
    /// `None` if the players ask for nothing.
    pub fn of(players: &[wire::Player]) -> Option<Self> {
        let plain = |player: &wire::Player| {
            (player.platform.is_none() && player.crossplay != Some(false))
                && (player.blocks.is_empty() && player.attributes.is_empty())
                && (player.roles.is_empty() && player.role_ratings.is_empty())
        };
        if players.iter().all(plain) {
            return None;
        }
        let (first, members) = (&players[0], || players.iter().zip(0..));
        let one_platform = players.iter().all(|player| player.platform == first.platform);
        let blocks = players.iter().flat_map(|player| {
            player.blocks.iter().filter(|id| **id != player.id).map(|id| Label::of(id))
        });
        let roles = members().flat_map(|(player, member)| {
            player.roles.iter().map(move |role| (member, Label::of(role)))
        });
        let role_ratings = members().flat_map(|(player, member)| {
            player.role_ratings.iter().map(move |(role, &rating)| (member, Label::of(role), rating))
        });
        Some(Self {
            platform: one_platform.then(|| first.platform.as_deref().map_or(Label(0), Label::of)),
            crossplay: players.iter().all(|player| player.crossplay != Some(false)),
            blocks: blocks.collect(),
            attributes: common_attributes(players),
            roles: roles.collect(),
            role_ratings: role_ratings.collect(),
        })
    }

    /// The values of an attribute that every member has, each paired with its name, in order.
    pub fn values(&self, name: Label) -> &[(Label, Label)] {
        let rest = &self.attributes[self.attributes.partition_point(|pair| pair.0 < name)..];
        &rest[..rest.partition_point(|pair| pair.0 == name)]
    }

    /// A member's roles, favourite first.
    pub fn roles(&self, member: usize) -> impl Iterator<Item = Label> {
        self.roles.iter().filter(move |wish| usize::from(wish.0) == member).map(|wish| wish.1)
    }

    pub fn has_role_ratings(&self) -> bool {
        !self.role_ratings.is_empty()
    }

    pub fn role_rating(&self, member: usize, role: Label) -> Option<f64> {
        let mut ratings = self.role_ratings.iter();
        ratings.find(|given| (usize::from(given.0), given.1) == (member, role)).map(|given| given.2)
    }
}

fn common_attributes(players: &[wire::Player]) -> Box<[(Label, Label)]> {
    let mut common = pairs(&players[0].attributes);
    for player in &players[1..] {
        let own = pairs(&player.attributes);
        common.retain(|pair| own.binary_search(pair).is_ok());
    }
    common.into()
}

fn pairs(attributes: &BTreeMap<String, wire::Attribute>) -> Vec<(Label, Label)> {
    let pairs = attributes.iter().flat_map(|(name, attribute)| {
        attribute.values.iter().map(|value| (Label::of(name), Label::of(value)))
    });
    let mut pairs: Vec<_> = pairs.collect();
    pairs.sort_unstable();
    pairs.dedup();
    pairs
}
