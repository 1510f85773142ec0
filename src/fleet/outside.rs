//! Requests to the studio's own services.

use anyhow::ensure;
use reqwest::{Client, Response, redirect};

const MAX_ANSWER_BYTES: usize = 64 << 10;

/// A client that goes only where the configuration says.
pub fn outside_client() -> reqwest::Result<Client> {
    // It fails only if a provider is installed already.
    rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
    Client::builder().redirect(redirect::Policy::none()).no_proxy().build()
}

/// The body of an answer, up to a limit.
pub async fn read_answer(mut response: Response) -> anyhow::Result<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
        body.extend_from_slice(&chunk);
        ensure!(body.len() <= MAX_ANSWER_BYTES, "its answer is over {MAX_ANSWER_BYTES} bytes");
    }
    Ok(body)
}
