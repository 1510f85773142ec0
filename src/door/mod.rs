//! The ways in. Each door turns its bytes into the same commands, and leaves to the engine who may
//! do what.

mod auth;
pub mod http;
mod keys;
pub mod probe;
pub mod quic;
mod session;
mod udp;

pub use auth::Secret;
pub use keys::{certificate_path, tls_config};
pub use session::{Reception, Session};
pub use udp::Socket;
