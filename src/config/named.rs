//! The files that a configuration names: secrets, passwords, tokens and PEM.

use std::path::Path;

use anyhow::Context;

/// Leaves out the byte-order mark that an editor may add, and the white space at either end.
pub fn read_named(path: &Path) -> anyhow::Result<Vec<u8>> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii().to_vec())
}
