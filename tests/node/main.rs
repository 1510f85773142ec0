//! Tests of the built binary, over real sockets and files.

mod client;
mod durability;
mod events;
mod files;
#[cfg(target_os = "linux")]
mod full_disk;
mod harness;
mod hostile;
mod http;
mod load;
mod players;
mod replay;
