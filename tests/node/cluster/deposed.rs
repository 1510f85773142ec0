//! Nodes that lose their lease at an awkward moment, at which the test holds them.

use std::fs;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use muster::store::valkey::{Group, Holder};
use socket2::{Domain, Socket, Type};

use super::{node, pair, ready, signal};
use crate::harness::{DUEL, eventually};
use crate::valkey::Valkey;
use crate::webhook::SECRET;

fn rules(webhook: SocketAddr, secret: &Path) -> String {
    format!(
        "{DUEL}[fleet]\nprovisioner = 'webhook'\nurl = 'http://{webhook}'\n\
         secret_file = {secret:?}\nallocation_timeout = '10m'"
    )
}

/// One that has room for a single connection that it has not accepted.
fn narrow_listener() -> TcpListener {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    socket.bind(&SocketAddr::from(([127, 0, 0, 1], 0)).into()).unwrap();
    socket.listen(0).unwrap();
    socket.into()
}

#[tokio::test]
async fn a_call_that_was_connecting_when_its_node_was_paused_is_never_made() {
    let (valkey, webhook) = (Valkey::start(), narrow_listener());
    let (address, secret) = (webhook.local_addr().unwrap(), valkey.folder.path().join("secret"));
    fs::write(&secret, SECRET).unwrap();
    let _in_the_way = TcpStream::connect(address).unwrap();
    let [first, mut second] = pair(&valkey.cluster("west"), &rules(address, &secret)).await;
    tokio::join!(first.join("ada", 0.0), first.join("bob", 0.0));
    let syn_sent = format!(":{:04X} 02 ", address.port());
    let connecting = || fs::read_to_string("/proc/net/tcp").unwrap().contains(&syn_sent);
    eventually(async || connecting().then_some(())).await;

    signal(first.id(), "STOP");
    ready(&second).await;
    second.kill();
    webhook.accept().unwrap();
    let (mut call, _) = webhook.accept().unwrap();
    signal(first.id(), "CONT");
    assert_eq!(call.read(&mut [0]).unwrap(), 0, "the deposed node sent a request");
}

#[tokio::test]
async fn a_node_that_is_deposed_while_it_starts_stands_by_again() {
    let (valkey, webhook) = (Valkey::start(), narrow_listener());
    let cluster = valkey.cluster("west") + "lease = '1h'\nrelease_after = '2h'";
    let mut first = node(&cluster, DUEL);
    ready(&first).await;
    first.join("ada", 0.0).await;

    let secret = valkey.folder.path().join("secret");
    fs::write(&secret, SECRET).unwrap();
    let mut second = node(&valkey.cluster("west"), &rules(webhook.local_addr().unwrap(), &secret));
    // A node reads this again between its takeover and its player store's reading of the log.
    fs::remove_file(&secret).unwrap();
    assert!(Command::new("mkfifo").arg(&secret).status().unwrap().success());
    signal(first.id(), "TERM");
    first.wait();
    let mut pipe = fs::File::create(&secret).unwrap();
    let group = Arc::new(Group::connect(&first.config().cluster.unwrap()).unwrap());
    while Holder::take_over(&group, group.head().unwrap()).unwrap().is_none() {}
    pipe.write_all(SECRET.as_bytes()).unwrap();
    drop(pipe);
    let log = second.read_log_until("standing by").unwrap();
    assert!(log.contains("lost the lease while taking over"), "{log}");
}
