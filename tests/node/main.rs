//! Tests of the built binary, over real sockets and files.

mod agones;
mod backfill;
mod client;
#[cfg(unix)]
mod cluster;
mod doors;
mod durability;
mod events;
mod files;
#[cfg(target_os = "linux")]
mod full_disk;
mod game_servers;
mod harness;
mod hostile;
mod http;
#[cfg(feature = "kafka")]
mod kafka;
mod load;
#[cfg(unix)]
mod lossy;
#[cfg(unix)]
mod operations;
#[cfg(unix)]
mod overload;
mod parties;
mod players;
#[cfg(unix)]
mod postgres;
mod ready_checks;
mod replay;
mod signal;
#[cfg(unix)]
mod stores;
mod valkey;
mod webhook;
