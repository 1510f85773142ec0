//! The `[fleet]` table.

use std::path::PathBuf;
use std::time::Duration;

use humantime_serde::Serde;
use reqwest::Url;
use serde::Deserialize;

use super::Agones;
use super::fault::{Fault, private_url, require, span_or};
use crate::model::{Fleet, Provisioner};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table of settings")]
pub(super) struct Section {
    provisioner: Provisioner,
    url: Option<String>,
    secret_file: Option<PathBuf>,
    agones: Option<Agones>,
    allocation_timeout: Option<Serde<Duration>>,
    back_off: Option<Serde<Duration>>,
    server_timeout: Option<Serde<Duration>>,
    server_startup: Option<Serde<Duration>>,
}

/// A provisioner that the node calls.
#[derive(Clone, Debug)]
pub enum Outside {
    Webhook(Webhook),
    Agones(Agones),
}

#[derive(Clone, Debug)]
pub struct Webhook {
    pub url: Url,
    /// Holds the key that signs requests.
    pub secret_file: PathBuf,
}

impl Section {
    pub fn check(self) -> Result<(Fleet, Option<Outside>), Fault> {
        let default = Fleet::default();
        let fleet = Fleet {
            provisioner: self.provisioner,
            allocation_timeout: span_or(
                self.allocation_timeout,
                default.allocation_timeout,
                "allocation_timeout",
            )?,
            back_off: span_or(self.back_off, default.back_off, "back_off")?,
            server_timeout: span_or(self.server_timeout, default.server_timeout, "server_timeout")?,
            server_startup: span_or(self.server_startup, default.server_startup, "server_startup")?,
        };
        for (key, given, user, name) in [
            ("url", self.url.is_some(), Provisioner::Webhook, "webhook"),
            ("secret_file", self.secret_file.is_some(), Provisioner::Webhook, "webhook"),
            ("agones", self.agones.is_some(), Provisioner::Agones, "agones"),
        ] {
            require(given == (self.provisioner == user), key, || {
                if given {
                    format!("needs `provisioner = \"{name}\"`")
                } else {
                    "is missing".into()
                }
            })?;
        }
        let webhook = self
            .url
            .zip(self.secret_file)
            .map(|(url, secret_file)| Ok(Webhook { url: private_url(&url, "url")?, secret_file }));
        Ok((fleet, webhook.transpose()?.map(Outside::Webhook).or(self.agones.map(Outside::Agones))))
    }
}
