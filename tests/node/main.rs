//! Tests of the built binary, over real sockets and files.

mod client;
mod durability;
mod estimates;
mod harness;
mod http;
mod load;
mod replay;
