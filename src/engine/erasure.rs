//! Erasing a player. One who is still about is refused, since the result of their match would make
//! a new record. Only a match's host knows who has left it, so every shard is asked.

use super::canvass::Canvass;
use super::request::{Served, Step};
use super::{Effect, Origin, Peer, Shard};
use crate::model::{Key, check_id};
use crate::wire::Code;
use crate::wire::journal::{Erased, Fact};

#[derive(Debug)]
pub struct Erasure {
    player: String,
    /// They have left a match that still runs.
    awaits_result: bool,
}

impl Shard {
    pub(super) fn erase_player(&mut self, origin: Origin, player: &str) -> Served {
        check_id(player, "the player's id")?;
        let key = Key::of(player);
        if self.directory.players.holder(key).is_some() || self.directory.parties.contains_key(&key)
        {
            let detail =
                format!("player {player:?} has a ticket, a match or a party: end that first");
            return Err(Code::PlayerBusy.because(detail));
        }
        let erasure = Erasure { player: player.to_owned(), awaits_result: false };
        self.canvass(origin, &Vec::from_iter(self.rules.shards()), erasure, Peer::Erase);
        Ok(Step::Written)
    }

    pub(super) fn add_to_erasure(&mut self, canvass: &Canvass<Erasure>) {
        let whole = canvass.contribute(|Erasure { player, awaits_result }| {
            let key = Key::of(&*player);
            *awaits_result |= self.departed.range((key, 0)..=(key, u32::MAX)).next().is_some();
            self.formed.retain(|formed| formed.game.find_player(player).is_none());
        });
        let Some(Erasure { player, awaits_result }) = whole else { return };
        if awaits_result {
            let detail =
                format!("player {player:?} has left a match that still runs: end that first");
            self.refuse(canvass.origin, Code::PlayerBusy.because(detail));
        } else {
            self.write(Fact::Erased(Erased { player }), Effect::Done(canvass.origin));
        }
    }
}
