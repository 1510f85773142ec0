//! Deletes game servers through a cluster's API server. Unlike an allocator, it has no cache, so
//! when it finds none there is none.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use reqwest::{Client, RequestBuilder, Response, StatusCode, Url};
use serde::Deserialize;
use serde_json::json;

use super::{ATTEMPT, trusting};
use crate::config::{self, read_named};
use crate::fleet::read_answer;

/// A few servers, each of which Kubernetes keeps to about a megabyte and a half.
const ANSWER_BYTES: usize = 8 << 20;

pub(super) struct Kubernetes {
    client: Client,
    /// Of the namespace's game servers.
    url: Url,
    token_file: PathBuf,
}

#[derive(Deserialize)]
struct List {
    items: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    metadata: Metadata,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    name: String,
    resource_version: String,
}

impl Kubernetes {
    pub fn new(config: &config::Kubernetes, namespace: &str) -> anyhow::Result<Self> {
        read_named(&config.token_file)?;
        let url =
            config.url.join(&format!("apis/agones.dev/v1/namespaces/{namespace}/gameservers"))?;
        Ok(Self {
            client: trusting(&config.ca)?.build()?,
            url,
            token_file: config.token_file.clone(),
        })
    }

    /// Deletes the servers that have the attempt's label. Their fleet replaces them.
    pub async fn delete(&self, attempt: &str) -> anyhow::Result<()> {
        let mut search = self.url.clone();
        search.query_pairs_mut().append_pair("labelSelector", &format!("{ATTEMPT}={attempt}"));
        let response = self.send(self.client.get(search)).await?.error_for_status()?;
        let list: List = serde_json::from_slice(&read_answer(response, ANSWER_BYTES).await?)
            .ok()
            .with_context(|| format!("{} is not a list of game servers", self.url))?;
        for Item { metadata: Metadata { name, resource_version } } in list.items {
            let mut url = self.url.clone();
            url.path_segments_mut().expect("an https URL has a path").push(&name);
            // A server that has made itself ready again may have gone to another match since.
            let unchanged = json!({"preconditions": {"resourceVersion": resource_version}});
            let status =
                self.send(self.client.delete(url.clone()).json(&unchanged)).await?.status();
            ensure!(
                status.is_success() || status == StatusCode::NOT_FOUND,
                "{url} answered {status}"
            );
        }
        Ok(())
    }

    /// The token is read each time, since Kubernetes replaces it about hourly.
    async fn send(&self, request: RequestBuilder) -> anyhow::Result<Response> {
        let token = read_named(&self.token_file)?;
        Ok(request.bearer_auth(String::from_utf8_lossy(&token)).send().await?)
    }
}
