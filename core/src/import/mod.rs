//! Reads the current rows of a Delta or Iceberg table that another program wrote, through those
//! formats' own libraries. Nothing here can write to the table.

mod delta;
mod delta_store;
mod iceberg;
mod iceberg_store;
mod reading;
mod table;

use serde::{Deserialize, Serialize};

use crate::table::Lake;
use crate::{Result, storage};

pub(crate) use self::iceberg::newest_metadata;
pub(crate) use self::table::{OpenTable, SourceFile};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum SourceTable {
    /// With the URL of its folder. Without a version, the newest is read.
    Delta(String, Option<u64>),
    /// With the URL of its metadata file.
    Iceberg(String),
}

impl SourceTable {
    /// Reads its list of files. `name` stands for it in messages.
    pub fn open(&self, lake: &Lake, name: &str) -> Result<OpenTable> {
        let _span = tracing::info_span!("import").entered();
        match self {
            Self::Delta(url, version) => {
                delta::open(name, storage::open(url, &lake.options)?, *version)
            }
            Self::Iceberg(url) => iceberg::open(name, url, &lake.options),
        }
    }

    /// The table at the version that was `opened`.
    pub fn pinned(self, opened: &OpenTable) -> Self {
        match self {
            Self::Delta(url, _) => Self::Delta(url, opened.version),
            metadata_file => metadata_file,
        }
    }
}
