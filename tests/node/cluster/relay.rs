//! A TCP relay on loopback that stands for a bad network.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

pub struct Relay {
    pub port: u16,
    pub faults: Arc<Faults>,
}

#[derive(Default)]
pub struct Faults {
    /// Bytes vanish, both ways, and their connection never carries any again.
    pub cut: AtomicBool,
    /// This many more requests that append to a file are passed on, and then hung up on.
    pub replies_to_lose: AtomicUsize,
}

impl Relay {
    pub fn to(port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { port: listener.local_addr().unwrap().port(), faults: Arc::default() };
        let faults = Arc::downgrade(&relay.faults);
        thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let Some(faults) = faults.upgrade() else { return };
                let Ok(far) = TcpStream::connect(("127.0.0.1", port)) else { continue };
                for (from, to) in [(&near, &far), (&far, &near)] {
                    let (from, to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    let faults = Arc::clone(&faults);
                    thread::spawn(move || pass_on(from, to, &faults));
                }
            }
        });
        relay
    }

    /// A `[cluster]` table that goes through it.
    pub fn cluster(&self) -> String {
        format!("[cluster]\nvalkey = 'redis://127.0.0.1:{}'\ngroup = 'west'\n", self.port)
    }
}

fn pass_on(mut from: TcpStream, mut to: TcpStream, faults: &Faults) {
    to.set_nodelay(true).ok();
    let (mut buffer, mut broken) = (vec![0; 1 << 16], false);
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        let bytes = &buffer[..length];
        let appends = bytes.windows(10).any(|word| word == b"\r\nappend\r\n");
        let spend = |left: usize| left.checked_sub(1);
        if appends && faults.replies_to_lose.fetch_update(SeqCst, SeqCst, spend).is_ok() {
            from.shutdown(Shutdown::Both).ok();
        }
        broken |= faults.cut.load(SeqCst);
        if !broken && to.write_all(bytes).is_err() {
            break;
        }
    }
    to.shutdown(Shutdown::Write).ok();
}
