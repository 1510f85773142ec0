//! Any bytes on a stream, in any pieces and under any role and encoding: the engine answers every request once,
//! and frees every player and room in the end.
#![no_main]

mod common;

use std::num::{NonZeroU32, NonZeroU64};
use std::sync::LazyLock;
use std::time::Duration;

use muster::config::RateLimit;
use muster::door::{Auth, Reception, Secret, Session};
use muster::engine::Input;
use muster::model::{Caller, Role, SessionId};
use muster::wire::{Catalog, Command, Encoding, Hello, Request};

const ROLES: [Role; 4] = [Role::Backend, Role::Player, Role::Server, Role::Operator];

/// It is shared by all inputs, so its limits are out of reach. With it comes a token for each role.
static RECEPTION: LazyLock<(Reception, [String; 4])> = LazyLock::new(|| {
    let secret = Secret::new(vec![7; 32]).unwrap();
    let tokens =
        ROLES.map(|role| secret.sign(&Caller::new(role, "c"), Duration::from_hours(10_000)));
    let rate = NonZeroU32::new(100_000_000).unwrap();
    let (auth, limit) = (
        Auth::new(secret, None).unwrap(),
        RateLimit { player: rate, service: rate, stranger: rate },
    );
    (Reception::new(auth, limit, Catalog::default()), tokens)
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [role, piece, stream @ ..] = input else { return };
    let (reception, tokens) = &*RECEPTION;
    let encoding = if role & 0x80 == 0 { Encoding::Protobuf } else { Encoding::Json };
    let (mut rig, mut session) =
        (common::busy_rig(), Session::new(SessionId(NonZeroU64::MIN), encoding, None));
    if let Some(token) = tokens.get(usize::from(role % 5)).cloned() {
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
            if let Some(request) = session.take_frame(&frame, reception, rig.now()) {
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
