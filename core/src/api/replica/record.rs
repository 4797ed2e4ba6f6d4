//! The one object in which an outbox keeps what it has committed.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::StagedFile;
use crate::error::Doing;
use crate::format::{pack_as, unpack};
use crate::schema::TableName;
use crate::storage::PutMode;
use crate::table::Lake;
use crate::{Error, Result};

const FORMAT: u32 = 2;
const SUFFIX: &str = ".json.zst";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Record {
    /// Drawn for each write, so that no two have one content.
    pub id: Uuid,
    /// No file has had this number or a higher one.
    pub next_number: i64,
    /// The files of the last commit, which may have yet to be landed.
    pub files: Vec<StagedFile>,
    /// Why the producer cannot follow these tables.
    pub blocked: BTreeMap<TableName, String>,
    /// The producer's own. It is null once the producer has given up its tables.
    pub state: serde_json::Value,
}

fn folder() -> String {
    format!("{}/replicas", TableName::SYSTEM_FOLDER)
}

fn path(name: &str) -> String {
    format!("{}/{name}{SUFFIX}", folder())
}

impl Record {
    /// Also gives the condition on which to write the next one.
    pub fn read(lake: &Lake, name: &str) -> Result<(Self, PutMode)> {
        let Some((bytes, object)) = lake.storage.get(&path(name))? else {
            return Ok((Self::default(), PutMode::Create));
        };
        let record = unpack(&bytes).map_err(|error| error.at(lake.storage.url(&object.path)))?;
        Ok((record, PutMode::Swap(object.etag)))
    }

    /// Gives the condition on which to write the next one.
    pub fn write(&mut self, lake: &Lake, name: &str, mode: PutMode) -> Result<PutMode> {
        self.id = lake.host.new_id();
        // The answer proves nothing. A rejection may be of our own retried request.
        let _ = lake.storage.put(&path(name), pack_as(FORMAT, self)?, mode)?;
        let (stored, next) = Self::read(lake, name)?;
        let overtaken = || Error::conflict(format!("another run of {name} has taken over"));
        (stored.id == self.id).then_some(next).ok_or_else(overtaken)
    }

    pub fn state<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        Option::deserialize(&self.state).doing("reading a replication's state")
    }

    fn all(lake: &Lake) -> Result<Vec<(String, Self)>> {
        let objects = lake.storage.list(&folder())?.objects;
        let names =
            objects.iter().filter_map(|it| it.path.rsplit('/').next()?.strip_suffix(SUFFIX));
        names.map(|name| Ok((name.to_owned(), Self::read(lake, name)?.0))).collect()
    }
}

/// The state of each of the lake's producers, by the name of its outbox.
pub fn states<T: DeserializeOwned>(lake: &Lake) -> Result<Vec<(String, T)>> {
    let mut states = Vec::new();
    for (name, record) in Record::all(lake)? {
        states.extend(record.state()?.map(|state| (name, state)));
    }
    Ok(states)
}

pub(in crate::api) fn blocked_tables(lake: &Lake) -> Result<BTreeMap<TableName, String>> {
    Ok(Record::all(lake)?.into_iter().flat_map(|(_, record)| record.blocked).collect())
}
