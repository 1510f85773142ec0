//! Measures the round trip to each data centre's beacon.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use futures_util::future::{join_all, select_ok};
use tokio::net::{UdpSocket, lookup_host};
use tokio::time::{Instant, timeout};

use super::connector::local_address;
use crate::wire::DatacenterInfo;
use crate::wire::probe::{self, Probe};

/// The fewest whose median ignores one outlier.
const PROBES: usize = 3;
/// Longer than a round trip to the far side of the world.
const PATIENCE: Duration = Duration::from_millis(500);

/// The median round trip to each data centre, in milliseconds. All are probed at once, and one
/// with no beacon or no reply is left out.
pub async fn measure_latency(datacenters: &[DatacenterInfo]) -> BTreeMap<String, f32> {
    let measure = async |datacenter: &DatacenterInfo| {
        let beacons = lookup_host(datacenter.beacon.as_ref()?).await.ok()?;
        // A name may have addresses that this network cannot reach, so the first to finish counts.
        let races: Vec<_> = beacons.map(|beacon| Box::pin(median(beacon))).collect();
        races.first()?;
        let (round_trip, _) = select_ok(races).await.ok()?;
        Some((datacenter.name.clone(), round_trip.as_secs_f32() * 1000.0))
    };
    let measurements: Vec<_> = datacenters.iter().map(measure).collect();
    join_all(measurements).await.into_iter().flatten().collect()
}

async fn median(beacon: SocketAddr) -> io::Result<Duration> {
    let socket = UdpSocket::bind(local_address(beacon)).await?;
    socket.connect(beacon).await?;
    let mut samples = Vec::with_capacity(PROBES);
    for _ in 0..PROBES {
        if let Ok(sample) = timeout(PATIENCE, round_trip(&socket)).await {
            samples.push(sample?);
        }
    }
    samples.sort_unstable();
    samples.get(samples.len() / 2).copied().ok_or(io::ErrorKind::TimedOut.into())
}

async fn round_trip(socket: &UdpSocket) -> io::Result<Duration> {
    let (nonce, sent) = (rand::random(), Instant::now());
    socket.send(&Probe::Request(nonce).to_bytes()).await?;
    // One byte spare, so that a longer datagram is not cut down to a probe.
    let mut reply = [0; probe::SIZE + 1];
    loop {
        let length = socket.recv(&mut reply).await?;
        if Probe::parse(&reply[..length]) == Some(Probe::Reply(nonce)) {
            return Ok(sent.elapsed());
        }
    }
}
