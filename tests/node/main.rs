//! Tests of the built binary, over real sockets and files.

mod durability;
mod harness;
mod http;
