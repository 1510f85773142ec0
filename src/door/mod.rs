//! The ways in. Each door turns its bytes into the same commands, and leaves to the engine who may
//! do what.

mod auth;
pub mod http;
mod keys;
pub mod probe;
pub mod quic;
mod reception;
mod reload;
mod session;
mod strangers;
pub mod tcp;
mod udp;
pub mod websocket;

pub use auth::{Auth, Secret};
pub use keys::{certificate_path, share_keys, tls_config, tls_from};
pub use reception::{Reception, catalog};
pub use reload::{Reloaded, Reloader};
pub use session::Session;
pub use strangers::Address;
pub use udp::{ReadBuffer, Socket};
