//! Requests to the studio's own services.

use anyhow::ensure;
use reqwest::{ClientBuilder, Response, redirect};

/// The limit on an answer that does not repeat the request.
pub const SHORT_ANSWER: usize = 64 << 10;

/// A client that goes only where the configuration says.
pub fn outside_client() -> ClientBuilder {
    // It fails only if a provider is installed already.
    rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
    ClientBuilder::new().redirect(redirect::Policy::none()).no_proxy()
}

/// The body of an answer, up to a limit.
pub async fn read_answer(mut response: Response, limit: usize) -> anyhow::Result<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
        body.extend_from_slice(&chunk);
        ensure!(body.len() <= limit, "its answer is over {limit} bytes");
    }
    Ok(body)
}
