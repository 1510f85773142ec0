//! Stands between a node and a database, and loses replies.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

pub struct Relay {
    pub port: u16,
    /// Replies yet to be lost.
    pub left: Arc<AtomicUsize>,
}

impl Relay {
    /// A request that has `word` in it is carried out, and its connection is cut in place of the reply.
    pub fn to(server: u16, word: &'static str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { port: listener.local_addr().unwrap().port(), left: Arc::default() };
        let left = Arc::clone(&relay.left);
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(("127.0.0.1", server)) else { continue };
                let doomed = Arc::new(AtomicBool::new(false));
                let (doom, left) = (Arc::clone(&doomed), Arc::clone(&left));
                pump(&client, &server, move |request| {
                    if memchr::memmem::find(request, word.as_bytes()).is_some()
                        && left.load(Ordering::SeqCst) > 0
                    {
                        left.fetch_sub(1, Ordering::SeqCst);
                        doom.store(true, Ordering::SeqCst);
                    }
                    true
                });
                pump(&server, &client, move |_| !doomed.load(Ordering::SeqCst));
            }
        });
        relay
    }
}

fn pump(from: &TcpStream, to: &TcpStream, passes: impl Fn(&[u8]) -> bool + Send + 'static) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    to.set_nodelay(true).unwrap();
    std::thread::spawn(move || {
        let mut bytes = vec![0; 1 << 20];
        while let Ok(length @ 1..) = from.read(&mut bytes)
            && passes(&bytes[..length])
            && to.write_all(&bytes[..length]).is_ok()
        {}
        to.shutdown(Shutdown::Write).ok();
    });
}
