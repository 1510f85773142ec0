//! The secret and the certificate: read if they exist, and made on first start if not.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::Secret;
use crate::config::{Server, Tls};
use crate::store::valkey::Group;

/// The certificate that a client must trust.
pub fn certificate_path(server: &Server) -> PathBuf {
    server
        .tls
        .as_ref()
        .map_or_else(|| server.data_dir.join("certificate.pem"), |tls| tls.certificate.clone())
}

/// TLS 1.3 with the node's certificate. The caller adds its application protocols.
pub fn tls_config(server: &Server) -> anyhow::Result<rustls::ServerConfig> {
    tls_from(server.tls.clone().map_or_else(|| self_signed(server), Ok)?)
}

/// The same, with the certificate in these files.
pub fn tls_from(Tls { certificate, key }: Tls) -> anyhow::Result<rustls::ServerConfig> {
    let chain = CertificateDer::pem_file_iter(&certificate).and_then(Iterator::collect);
    let chain: Vec<_> = chain
        .with_context(|| format!("cannot read a certificate from {}", certificate.display()))?;
    let private = PrivateKeyDer::from_pem_file(&key)
        .with_context(|| format!("cannot read a key from {}", key.display()))?;
    let mut config = rustls::ServerConfig::builder_with_provider(
        rustls::crypto::aws_lc_rs::default_provider().into(),
    )
    .with_protocol_versions(&[&rustls::version::TLS13])?
    .with_no_client_auth()
    .with_single_cert(chain, private)
    .with_context(|| {
        format!("{} and {} do not make a pair", certificate.display(), key.display())
    })?;
    // Resumption would cost every connection memory, and allow replayable early data.
    config.send_tls13_tickets = 0;
    Ok(config)
}

/// Makes this node's copies of the secret and the certificate those of its cluster, unless the
/// studio gave its own. The first node to start decides.
pub fn share_keys(server: &Server, group: &Group) -> anyhow::Result<()> {
    if let Some(secret) = Secret::file(server) {
        Secret::load(server)?;
        adopt(&secret, group)?;
    }
    if server.tls.is_none() {
        let Tls { certificate, key } = self_signed(server)?;
        if adopt(&key, group)? {
            set_aside(&certificate)?;
            self_signed(server)?;
        }
        adopt(&certificate, group)?;
    }
    Ok(())
}

/// Returns whether the cluster's copy of a file was another.
fn adopt(path: &Path, group: &Group) -> anyhow::Result<bool> {
    let (name, own) = (path.file_name().unwrap_or_default(), fs::read_to_string(path)?);
    let agreed = group.agree_on(&name.to_string_lossy(), &own)?;
    let differs = agreed != own;
    if differs {
        set_aside(path)?;
        read_or_make(path, || Ok(agreed))?;
    }
    Ok(differs)
}

fn set_aside(path: &Path) -> anyhow::Result<()> {
    fs::rename(path, path.with_added_extension("replaced"))
        .with_context(|| format!("cannot replace {}", path.display()))
}

fn self_signed(server: &Server) -> anyhow::Result<Tls> {
    let tls = Tls { certificate: certificate_path(server), key: server.data_dir.join("key.pem") };
    let key = read_or_make(&tls.key, || Ok(rcgen::KeyPair::generate()?.serialize_pem()))?;
    read_or_make(&tls.certificate, || {
        let names =
            ["localhost", "127.0.0.1", "::1", &server.listen.ip().to_string()].map(String::from);
        Ok(rcgen::CertificateParams::new(names)?
            .self_signed(&rcgen::KeyPair::from_pem(&key)?)?
            .pem())
    })?;
    Ok(tls)
}

/// A new file is for its owner alone and appears whole. If two processes race, both get the winner's.
pub(super) fn read_or_make(
    path: &Path,
    make: impl FnOnce() -> anyhow::Result<String>,
) -> anyhow::Result<String> {
    let attempt = || -> anyhow::Result<String> {
        if !path.try_exists()? {
            let folder = path.parent().context("it has no directory")?;
            fs::create_dir_all(folder)?;
            let mut draft = tempfile::NamedTempFile::new_in(folder)?;
            draft.write_all(make()?.as_bytes())?;
            draft.as_file().sync_all()?;
            match draft.persist_noclobber(path) {
                Err(lost) if lost.error.kind() != ErrorKind::AlreadyExists => {
                    return Err(lost.error.into());
                }
                _ => {}
            }
        }
        Ok(fs::read_to_string(path)?)
    };
    attempt().with_context(|| format!("cannot read or make {}", path.display()))
}
