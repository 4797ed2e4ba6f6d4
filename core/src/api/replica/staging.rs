//! Files that wait in a hidden folder of the landing zone until they are committed.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::host::Host;
use crate::landing::Zone;
use crate::schema::TableName;
use crate::storage::PutMode;

/// A file that [`Outbox::commit`](super::Outbox::commit) is to land. One that never gets there is
/// deleted when the outbox is next opened.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[must_use]
pub struct StagedFile {
    pub(super) table: TableName,
    /// The end of its name in the table's folder, and from its commit on the whole name.
    pub(super) name: String,
    path: String,
}

#[derive(Clone)]
pub(super) struct Staging {
    pub zone: Zone,
    pub host: Host,
    pub folder: String,
}

/// The table's folder in a zone. One whose name starts with `_` would be passed over, and `-` folds
/// to the same table.
pub(super) fn folder_of(table: &TableName) -> String {
    let visible =
        |part: &str| part.strip_prefix('_').map_or(part.to_owned(), |it| format!("-{it}"));
    format!("{}/{}", visible(table.schema()), visible(table.table()))
}

impl Staging {
    pub fn stage(&self, table: &TableName, suffix: &str, content: Bytes) -> Result<StagedFile> {
        let path = format!("{}/{}", self.folder, self.host.new_id());
        self.zone.store.put(&path, content, PutMode::Overwrite).map(drop)?;
        Ok(StagedFile { table: table.clone(), name: suffix.to_owned(), path })
    }

    /// Moves committed files to their tables' folders, each table's in order. A file that is no longer
    /// staged has been moved by an earlier call.
    pub fn land(&self, files: &[StagedFile]) -> Result<()> {
        let (store, mut files) = (&self.zone.store, Vec::from_iter(files));
        files.sort_by_key(|file| &file.table);
        let land = |StagedFile { table, name, path }: &&StagedFile| {
            let Some(object) = store.head(path)? else { return Ok(()) };
            let mut upload = store.upload(&format!("{}/{name}", folder_of(table)))?;
            upload.copy(path, 0..object.size_bytes)?;
            upload.finish()?;
            store.delete(&[object.path])
        };
        let by_table = files.chunk_by(|a, b| a.table == b.table);
        self.zone.requests.map(by_table, |files| files.iter().try_for_each(land)).map(drop)
    }

    pub fn clear(&self) -> Result<()> {
        let objects = self.zone.store.list(&self.folder)?.objects;
        self.zone.store.delete(&Vec::from_iter(objects.into_iter().map(|object| object.path)))?;
        self.zone.store.abort_uploads(&self.folder, self.host.now()).map(drop)
    }
}
