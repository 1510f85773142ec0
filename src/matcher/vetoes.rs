//! Who will not play with whom: blocks, cross-play, and `same` and `overlap` attributes.
//! They are two-sided and never relax. The validator asks here, and so does a search that has no sieve.

use foldhash::HashMap;

use super::Vacancy;
use crate::model::{Format, Label, Ticket};

/// The wishes of a group that grows and shrinks at its end.
#[derive(Default)]
pub struct Vetoes {
    /// What held after each ticket was added.
    steps: Vec<Step>,
    /// For each step in turn, the `overlap` attributes and values that everyone had.
    common: Vec<(Label, Label)>,
    /// How many of the group are each player, and how many block them.
    present: HashMap<Label, u32>,
    blocked: HashMap<Label, u32>,
}

#[derive(Clone, Copy)]
struct Step {
    class: Label,
    platform: Option<Label>,
    crossplay: bool,
    /// Where its values start in `common`.
    common: usize,
}

/// Equal for two tickets when all the queue's `same` attributes are.
pub fn class(ticket: &Ticket, format: &Format) -> Label {
    let pairs = format.same.iter().flat_map(|attribute| values(ticket, attribute.label));
    pairs.fold(Label::default(), |class, &(name, value)| class.then(name).then(value))
}

pub fn values(ticket: &Ticket, name: Label) -> &[(Label, Label)] {
    ticket.wishes.as_ref().map_or(&[], |wishes| wishes.values(name))
}

/// The platform that all its members have, if any, and whether they play with others.
pub fn platform(ticket: &Ticket) -> (Option<Label>, bool) {
    let wishes = ticket.wishes.as_deref();
    wishes.map_or((Some(Label::default()), true), |wishes| (wishes.platform, wishes.crossplay))
}

pub fn blocks(ticket: &Ticket) -> &[Label] {
    ticket.wishes.as_ref().map_or(&[], |wishes| &wishes.blocks)
}

impl Vetoes {
    /// Starts again, with nobody or with those who stay in a running match.
    pub fn reset(&mut self, vacancy: Option<&Vacancy>, format: &Format) {
        self.steps.clear();
        self.common.clear();
        self.present.clear();
        self.blocked.clear();
        if let Some(vacancy) = vacancy {
            self.blocked.extend(vacancy.barred.iter().map(|&player| (player, 1)));
            vacancy.tickets.iter().for_each(|ticket| self.push(ticket, format));
        }
    }

    pub fn admits(&self, ticket: &Ticket, format: &Format) -> bool {
        let Some(last) = self.steps.last() else { return true };
        let (next, common) = (self.step(ticket, last.class), &self.common[last.common..]);
        let shares = |name| values(ticket, name).iter().any(|value| common.contains(value));
        let counted = |counts: &HashMap<_, u32>, id| counts.get(&id).is_some_and(|&n| n > 0);
        (next.crossplay || next.platform.is_some())
            && format.overlap.iter().all(|attribute| shares(attribute.label))
            && class(ticket, format) == last.class
            && (self.blocked.is_empty()
                || !ticket.player_ids().any(|id| counted(&self.blocked, Label::of(id))))
            && !blocks(ticket).iter().any(|&id| counted(&self.present, id))
    }

    pub fn push(&mut self, ticket: &Ticket, format: &Format) {
        let last = self.steps.last().copied();
        let step = self.step(ticket, last.map_or_else(|| class(ticket, format), |last| last.class));
        for &value in format.overlap.iter().flat_map(|attribute| values(ticket, attribute.label)) {
            if last.is_none_or(|last| self.common[last.common..step.common].contains(&value)) {
                self.common.push(value);
            }
        }
        self.steps.push(step);
        self.count(ticket, 1);
    }

    /// Takes back the ticket pushed last.
    pub fn pop(&mut self, ticket: &Ticket) {
        let step = self.steps.pop().expect("a pop follows a push");
        self.common.truncate(step.common);
        self.count(ticket, -1);
    }

    fn step(&self, ticket: &Ticket, class: Label) -> Step {
        let (mut platform, mut crossplay) = platform(ticket);
        if let Some(last) = self.steps.last() {
            platform = platform.filter(|_| platform == last.platform);
            crossplay &= last.crossplay;
        }
        Step { class, platform, crossplay, common: self.common.len() }
    }

    fn count(&mut self, ticket: &Ticket, change: i32) {
        let add = |counts: &mut HashMap<Label, u32>, id| {
            let count = counts.entry(id).or_default();
            *count = count.strict_add_signed(change);
        };
        ticket.player_ids().for_each(|id| add(&mut self.present, Label::of(id)));
        blocks(ticket).iter().for_each(|&id| add(&mut self.blocked, id));
    }
}
