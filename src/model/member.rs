//! The ratings on a ticket.
//!
//! A rating that the caller gave holds in every queue, and takes one cell. One from the player
//! store differs by queue, so it takes a cell for each that the ticket names. The first cells are
//! the members', in order, and any further ones follow.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use smallvec::SmallVec;

use super::{Queue, Rules, Ticket, limits};
use crate::rating::{Model, Skill};
use crate::wire::{self, journal::StoredRating};

/// In place of a queue's number: the caller gave the rating.
const GIVEN: u8 = limits::QUEUES as u8;

pub(super) type Cells = SmallVec<[Cell; 1]>;

#[derive(Debug)]
pub(super) struct Cell {
    /// The bits of an `f64` and an `f32`. The home shard writes them before it lists the ticket.
    rating: AtomicU64,
    uncertainty: AtomicU32,
    /// The member's id, among the ticket's.
    id_start: u16,
    id_length: u8,
    queue: u8,
}

impl Cell {
    /// A ticket's cells. Its ids are its own and then each member's, end to end.
    pub fn all(request: &wire::Ticket, rules: &Rules) -> Cells {
        let queues = || {
            let named = |queue: &&std::sync::Arc<Queue>| request.queues.contains(&queue.name);
            rules.queues.iter().filter(named).map(|queue| queue.number)
        };
        let (mut cells, mut further) = (Cells::with_capacity(request.players.len()), Vec::new());
        let mut id_start = request.id.len() as u16;
        for player in &request.players {
            let cell = |queue| {
                let skill = player.rating.map_or(Model::default().newcomer(), |rating| Skill {
                    rating,
                    uncertainty: player.uncertainty.unwrap_or(0.0),
                });
                Self {
                    rating: skill.rating.to_bits().into(),
                    uncertainty: (skill.uncertainty as f32).to_bits().into(),
                    id_start,
                    id_length: player.id.len() as u8,
                    queue,
                }
            };
            if player.rating.is_some() {
                cells.push(cell(GIVEN));
            } else {
                let mut queues = queues();
                cells.push(cell(queues.next().unwrap_or(GIVEN)));
                further.extend(queues.map(cell));
            }
            id_start += player.id.len() as u16;
        }
        cells.extend(further);
        cells
    }

    pub fn id(&self) -> Range<usize> {
        self.id_start.into()..usize::from(self.id_start) + usize::from(self.id_length)
    }
}

impl Ticket {
    /// A member's rating in a queue, and how sure it is.
    pub fn skill(&self, member: usize, queue: &Queue) -> Skill {
        let cell = self.stored_cell(member, queue.number).unwrap_or(&self.cells[member]);
        Skill {
            rating: f64::from_bits(cell.rating.load(Ordering::Relaxed)),
            uncertainty: f32::from_bits(cell.uncertainty.load(Ordering::Relaxed)).into(),
        }
    }

    pub fn skills(&self, queue: &Queue) -> impl ExactSizeIterator<Item = Skill> {
        (0..self.size()).map(|member| self.skill(member, queue))
    }

    /// The mean of the members' uncertainties.
    pub fn uncertainty(&self, queue: &Queue) -> f32 {
        (self.skills(queue).map(|skill| skill.uncertainty).sum::<f64>() / self.size() as f64) as f32
    }

    /// Whether any member came without a rating.
    pub fn needs_ratings(&self) -> bool {
        self.cells.iter().any(|cell| cell.queue != GIVEN)
    }

    pub fn is_stored(&self, member: usize, queue: &Queue) -> bool {
        self.stored_cell(member, queue.number).is_some()
    }

    /// The queues in which the player store rates a member.
    pub fn stored_in(&self, member: usize) -> impl Iterator<Item = usize> {
        self.stored_cells(member).map(|cell| cell.queue.into())
    }

    /// Fills in the store's ratings. Any for a queue that the node no longer has is left out.
    pub fn set_stored(&self, ratings: &[StoredRating], rules: &Rules) {
        for stored in ratings.iter().filter(|stored| (stored.member as usize) < self.size()) {
            if let Some(queue) = rules.queue_named(&stored.queue)
                && let Some(cell) = self.stored_cell(stored.member as usize, queue as u8)
            {
                cell.rating.store(stored.rating.to_bits(), Ordering::Relaxed);
                cell.uncertainty.store(stored.uncertainty.to_bits(), Ordering::Relaxed);
            }
        }
    }

    fn stored_cell(&self, member: usize, queue: u8) -> Option<&Cell> {
        self.stored_cells(member).find(|cell| cell.queue == queue)
    }

    fn stored_cells(&self, member: usize) -> impl Iterator<Item = &Cell> {
        let first = &self.cells[member];
        let further =
            self.cells[self.size()..].iter().filter(|cell| cell.id_start == first.id_start);
        std::iter::once(first).filter(|first| first.queue != GIVEN).chain(further)
    }
}
