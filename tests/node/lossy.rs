//! A UDP relay on loopback that drops packets at random, both ways.

use std::collections::HashMap;
use std::net::{SocketAddr, UdpSocket};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

/// How soon its threads end after it is dropped.
const LINGER: Duration = Duration::from_millis(200);

pub struct Lossy {
    address: SocketAddr,
    node: SocketAddr,
    dropped: Arc<AtomicUsize>,
}

impl Lossy {
    /// `loss` is the chance that a packet is dropped.
    pub fn to(node: SocketAddr, loss: f64) -> Self {
        let front = bind();
        let relay = Self { address: front.local_addr().unwrap(), node, dropped: Arc::default() };
        let dropped = Arc::downgrade(&relay.dropped);
        let pump = move |socket: &UdpSocket, pass_on: &mut dyn FnMut(&[u8], SocketAddr)| {
            let mut buffer = [0; 2048];
            while let (received, Some(dropped)) = (socket.recv_from(&mut buffer), dropped.upgrade())
            {
                match received {
                    Ok(_) if rand::random_bool(loss) => _ = dropped.fetch_add(1, Relaxed),
                    Ok((length, from)) => pass_on(&buffer[..length], from),
                    Err(_) => {}
                }
            }
        };
        thread::spawn(move || {
            // Each client has a socket of its own towards the node.
            let mut backs = HashMap::new();
            pump(&front, &mut |packet, client| {
                let back = backs.entry(client).or_insert_with(|| {
                    let (back, front, pump) = (bind(), Arc::clone(&front), pump.clone());
                    let own = Arc::clone(&back);
                    thread::spawn(move || {
                        pump(&own, &mut |packet, _| _ = front.send_to(packet, client))
                    });
                    back
                });
                back.send_to(packet, node).ok();
            });
        });
        relay
    }

    /// Writes a copy of the node's configuration that leads a load through the relay.
    pub fn configure(&self, config: &Path) -> PathBuf {
        let (text, copy) =
            (std::fs::read_to_string(config).unwrap(), config.with_extension("lossy"));
        std::fs::write(&copy, text.replace(&self.node.to_string(), &self.address.to_string()))
            .unwrap();
        copy
    }

    pub fn dropped(&self) -> usize {
        self.dropped.load(Relaxed)
    }
}

fn bind() -> Arc<UdpSocket> {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.set_read_timeout(Some(LINGER)).unwrap();
    Arc::new(socket)
}
