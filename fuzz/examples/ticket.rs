//! A JSON ticket that is admitted reads back as it was written.
#![no_main]

use muster::model::check_ticket;
use muster::wire::{Ticket, from_json};

libfuzzer_sys::fuzz_target!(|json: &[u8]| {
    let Ok(ticket) = from_json::<Ticket>(json) else { return };
    if check_ticket(&ticket).is_ok() {
        let again: Ticket = from_json(&serde_json::to_vec(&ticket).unwrap()).unwrap();
        assert_eq!((check_ticket(&again), again.players.len()), (Ok(()), ticket.players.len()));
        assert_eq!((again.id, again.queues), (ticket.id, ticket.queues));
    }
});
