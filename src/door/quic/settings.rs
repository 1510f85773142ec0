//! How QUIC is tuned: for many small connections, of which none can pin much memory.

use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::hmac;
use quinn_proto::crypto::rustls::QuicServerConfig;
use quinn_proto::{
    AckFrequencyConfig, Endpoint, EndpointConfig, HashedConnectionIdGenerator, ServerConfig,
    TransportConfig, VarInt,
};

use crate::door::Secret;
use crate::door::session::SILENCE;
use crate::wire::ALPN;

/// Bytes in flight each way, for a player or a stranger.
const PLAYER_WINDOW: u32 = 32 << 10;
/// The same for a gateway, once its token is checked: 100 MB a second at 40 ms.
pub const SERVICE_WINDOW: u32 = 4 << 20;

#[derive(Clone)]
pub struct Settings {
    endpoint: Arc<EndpointConfig>,
    server: Arc<ServerConfig>,
}

impl Settings {
    pub fn new(mut tls: rustls::ServerConfig, secret: &Secret) -> anyhow::Result<Self> {
        let mut transport = TransportConfig::default();
        transport
            .max_concurrent_bidi_streams(VarInt::from_u32(1))
            .max_concurrent_uni_streams(VarInt::from_u32(0))
            .datagram_receive_buffer_size(None)
            .mtu_discovery_config(None)
            .max_idle_timeout(Some(SILENCE.try_into()?))
            .stream_receive_window(SERVICE_WINDOW.into())
            .receive_window(PLAYER_WINDOW.into())
            .send_window(PLAYER_WINDOW.into());

        // A prompt acknowledgement finds the connection still in the cache, and saves the client a timer.
        let mut acks = AckFrequencyConfig::default();
        acks.ack_eliciting_threshold(VarInt::from_u32(0));
        transport.ack_frequency_config(Some(acks));

        tls.alpn_protocols = vec![ALPN.to_vec()];
        let mut server = ServerConfig::with_crypto(Arc::new(QuicServerConfig::try_from(tls)?));
        server
            .transport_config(Arc::new(transport))
            .max_incoming(4096)
            .incoming_buffer_size(16 << 10)
            .incoming_buffer_size_total(16 << 20);

        // With keys that outlive a restart, a node can tell the clients of its previous run, at
        // their first packet, that their connections are gone.
        let reset_key = hmac::Key::new(hmac::HMAC_SHA256, &secret.derive("muster stateless reset"));
        let id_key = u64::from_le_bytes(
            *secret.derive("muster connection id").first_chunk().expect("32 bytes"),
        );
        let mut endpoint = EndpointConfig::new(Arc::new(reset_key));
        endpoint
            .cid_generator(move || Box::new(HashedConnectionIdGenerator::from_key(id_key)))
            .min_reset_interval(Duration::ZERO)
            // The fixed bit is how a probe is told from a QUIC packet.
            .grease_quic_bit(false);
        Ok(Self { endpoint: Arc::new(endpoint), server: Arc::new(server) })
    }

    pub(super) fn endpoint(&self) -> Endpoint {
        Endpoint::new(Arc::clone(&self.endpoint), Some(Arc::clone(&self.server)), false, None)
    }
}
