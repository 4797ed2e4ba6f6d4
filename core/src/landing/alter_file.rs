//! Reads a landing file that alters its table.

use super::{Zone, copy};
use crate::config::Alter;
use crate::storage::ObjectInfo;
use crate::{Error, ErrorKind, Result, format};

/// Also gives the file's hash. `name` is its name in the ledger.
pub fn read_alter(zone: &Zone, name: &str, object: &ObjectInfo) -> Result<(Alter, String)> {
    let mut json = Vec::new();
    let changed = || Error::transient(format!("{name:?} changed while it was being read"));
    let hash = copy(zone, object, &mut json)?.ok_or_else(changed)?;
    let refuse = |error: Error| error.with_kind(ErrorKind::Refused).at(format!("{name:?}"));
    Ok((format::decode(&json).map_err(|error| refuse(error).blaming(name))?, hash))
}
