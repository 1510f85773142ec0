//! Where matches get their game servers.

use std::time::Duration;

use serde::Deserialize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Provisioner {
    /// A match gets a number, and the studio does the rest.
    #[default]
    Rooms,
    /// Game servers register their slots with the node.
    Servers,
    /// The node asks the studio's service.
    Webhook,
    /// The node asks an Agones allocator in each data centre.
    Agones,
}

impl Provisioner {
    /// Whether the node calls it, and learns that a data centre is full only by asking.
    pub fn is_outside(self) -> bool {
        matches!(self, Self::Webhook | Self::Agones)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Fleet {
    pub provisioner: Provisioner,
    /// How long one attempt may take.
    pub allocation_timeout: Duration,
    /// How long a server or data centre that failed is left alone, and the interval between
    /// repeats of a revocation.
    pub back_off: Duration,
    /// How long a registered server may go without a heartbeat.
    pub server_timeout: Duration,
    /// How long a new server takes to start, which is how long the idle ones must last.
    pub server_startup: Duration,
}

impl Default for Fleet {
    fn default() -> Self {
        Self {
            provisioner: Provisioner::Rooms,
            allocation_timeout: Duration::from_secs(10),
            back_off: Duration::from_secs(5),
            server_timeout: Duration::from_secs(30),
            server_startup: Duration::from_secs(30),
        }
    }
}
