//! Any bytes on a stream, in any pieces and under any role and encoding: the engine answers every request once,
//! and frees every player and room in the end.
#![no_main]

mod common;

use std::num::NonZeroU64;
use std::time::Duration;

use muster::config::RateLimit;
use muster::door::{Auth, Reception, Secret, Session};
use muster::engine::Input;
use muster::model::{Caller, Role, SessionId};
use muster::wire::{Catalog, Command, Encoding, Hello, Request};

const ROLES: [Role; 4] = [Role::Backend, Role::Player, Role::Server, Role::Operator];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [role, piece, stream @ ..] = input else { return };
    let secret = Secret::new(vec![7; 32]).unwrap();
    let auth = Auth::new(secret.clone(), None).unwrap();
    let reception = Reception::new(auth, RateLimit::default(), Catalog::default());
    let encoding = if role & 0x80 == 0 { Encoding::Protobuf } else { Encoding::Json };
    let (mut rig, mut session) =
        (common::busy_rig(), Session::new(SessionId(NonZeroU64::MIN), encoding, None));
    if let Some(&role) = ROLES.get(usize::from(role % 5)) {
        let token = secret.sign(&Caller::new(role, "c"), Duration::from_secs(600));
        let command = Some(Command::Hello(Hello { token }));
        encoding.put(&Request { id: 1, command }, &mut session.inbox);
    }
    let id = session.id();
    for piece in stream.chunks(usize::from(*piece) + 1).map(Some).chain([None]) {
        match piece {
            Some(bytes) => session.inbox.extend_from_slice(bytes),
            None => common::run_for(&mut rig, 60),
        }
        while let Some(frame) = session.next_frame() {
            session.encoding().glance_at_join(&frame);
            if let Some(request) = session.take_frame(&frame, &reception, rig.now()) {
                rig.input(Input::Request(request));
            }
        }
        for (_, response) in rig.responses.drain(..).filter(|(to, _)| *to == id) {
            session.deliver(&response);
        }
        session.outbox.clear();
    }
    common::run_for(&mut rig, 60);
    for (_, response) in rig.responses.drain(..).filter(|(to, _)| *to == id) {
        session.deliver(&response);
    }
    session.end();
    assert!(session.is_over(), "a request was not answered");
    let census = rig.directory.census();
    assert_eq!((census.players, census.rooms), (0, 0));
});
