//! Tests of the built binary, over real sockets and files.

mod harness;
mod http;
