//! A model of Valkey running `src/store/valkey/step.lua`. It follows that script clause by clause.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use muster::engine::Holds;
use muster::model::Key;
use muster::store::{Head, Reply, Step};

/// Short enough that many outages outlast it.
const RELEASE_AFTER: Duration = Duration::from_millis(1800);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The group that the simulator runs and audits.
    Own,
    Rival,
}

#[derive(Clone, Default)]
pub struct Store {
    pub own: Group,
    pub rival: Group,
}

#[derive(Clone, Default)]
pub struct Group {
    pub head: Head,
    raided: bool,
    keeps_until: Duration,
    /// Each file's id, by its name.
    pub files: BTreeMap<String, u64>,
    pub contents: BTreeMap<u64, Arc<Vec<u8>>>,
    pub holds: BTreeSet<Key>,
    pub lost: BTreeSet<Key>,
}

#[derive(Clone, Default)]
pub struct Change {
    pub action: Action,
    pub holds: Holds,
}

#[derive(Clone, Default, PartialEq, Eq)]
pub enum Action {
    #[default]
    None,
    TakeOver,
    Append(u64, Vec<u8>),
    Name(String, u64),
    Rename(String, String),
    Remove(String),
}

impl Store {
    pub fn apply(&mut self, side: Side, step: &Step<Change>, now: Duration) -> Reply {
        let (group, other) = match side {
            Side::Own => (&mut self.own, &mut self.rival),
            Side::Rival => (&mut self.rival, &mut self.own),
        };
        let (Change { action, holds }, fresh) = (&step.change, !step.acknowledged);
        let unchanged = Reply { head: group.head, raided: false, busy: Vec::new() };
        if group.head != step.before {
            return unchanged;
        } else if group.raided && fresh && *action != Action::TakeOver {
            return Reply { raided: true, ..unchanged };
        }
        let taken = holds.taken.iter().map(|hold| hold.player);
        let busy: Vec<_> = taken.clone().filter(|player| other.holds.contains(player)).collect();
        let gone = other.keeps_until < now;
        if fresh && !gone && !busy.is_empty() {
            return Reply { busy, ..unchanged };
        }

        (group.head, group.keeps_until) = (step.after, now + RELEASE_AFTER);
        group.act(action, fresh);
        for player in busy {
            let loser = if gone && other.holds.remove(&player) { &mut *other } else { &mut *group };
            loser.lost.insert(player);
            loser.raided = true;
        }
        group.holds.extend(taken);
        for player in &holds.freed {
            group.holds.remove(player);
            group.lost.remove(player);
            group.raided &= !group.lost.is_empty();
        }
        Reply { head: step.after, ..unchanged }
    }
}

impl Group {
    fn act(&mut self, action: &Action, fresh: bool) {
        let replaced = match action {
            Action::None => None,
            Action::TakeOver => {
                self.raided &= !fresh;
                None
            }
            Action::Append(file, bytes) => {
                Arc::make_mut(self.contents.entry(*file).or_default()).extend_from_slice(bytes);
                None
            }
            Action::Name(name, file) => self.files.insert(name.clone(), *file),
            Action::Rename(from, to) => {
                let file = self.files.remove(from).expect("the file was found first");
                self.files.insert(to.clone(), file)
            }
            Action::Remove(name) => self.files.remove(name),
        };
        replaced.and_then(|file| self.contents.remove(&file));
    }
}
