//! A sync's first look at a table. It takes no lease, and mostly shows that nothing has changed.

use std::sync::Arc;

use super::catalogs;
use crate::Result;
use crate::jobs::{Report, Sighting, Status};
use crate::landing::{Contents, Settled, Zone};
use crate::schema::TableName;
use crate::table::{Head, Lake, MetadataListing, Pointer, Position, Table};

/// A batch from more landing files than this should have the machine to itself.
const MAX_LIGHT_BYTES: u64 = 16 << 20;

pub struct Glance {
    pub zone: Zone,
    pub table: Table,
    metadata: MetadataListing,
    /// Listed after `metadata`.
    pub contents: Contents,
    /// Set if there is surely nothing to do.
    pub idle: Option<Report>,
}

/// What a job would otherwise begin by reading.
pub struct Start {
    pub head: Option<Head>,
    pub listed: Option<Contents>,
    /// Whether the job is likely to be short.
    pub is_light: bool,
}

impl Start {
    /// For the batch after the one that `report` tells of. If every batch listed the landing folder
    /// again, the cost of a backlog would grow with the square of its length.
    pub fn after(lake: &Lake, report: &mut Report) -> Option<Self> {
        let contents = report.sighting.as_mut()?.reusable.take()?;
        let head = lake.table(&report.table).head().ok()?;
        let is_ours = head.as_ref().map(|it| it.version()) == report.version;
        Some(Self {
            head,
            listed: is_ours.then(|| Arc::unwrap_or_clone(contents)),
            is_light: false,
        })
    }
}

impl Glance {
    /// `folders` are the table's in the landing zone, if the caller has looked for them.
    pub fn take(lake: &Lake, name: &TableName, folders: Option<&[String]>) -> Result<Self> {
        let (table, requests) = (lake.table(name), lake.host.requests(&*lake.storage));
        let in_lake =
            || requests.join(|| MetadataListing::read(&table), || Settled::read(lake, name));
        let (zone, (metadata, settled)) = requests.join(|| Zone::open(lake), in_lake)?;
        let contents = match (folders, settled.as_ref().and_then(|it| it.folder.as_ref())) {
            (Some(folders), _) => zone.list_folders(name, folders)?,
            (None, Some(folder)) => zone.list_expecting(name, folder)?,
            (None, None) => zone.list(name)?,
        };
        let mut idle = None;
        if let Some(settled) = settled
            && settled.holds(lake, &metadata, &contents.listed)?
            && catalogs(lake)?.iter().all(|catalog| shows(*catalog, &table, &settled))
        {
            let report = idle.insert(Report::new(name, settled.version, Status::Idle));
            report.head = metadata.highest();
            report.note_sighting(Some(Sighting {
                listed: contents.listed.clone(),
                ..Sighting::default()
            }));
        }
        Ok(Self { zone, table, metadata, contents, idle })
    }

    /// The size of the files that have landed since the last commit.
    fn recent_bytes(&self) -> u64 {
        let files = self.contents.files.values();
        let recent = files.filter(|file| Some(file.modified) >= self.metadata.modified);
        recent.map(|file| file.size_bytes).sum()
    }

    /// Whether the sync is likely to need little memory, and little time.
    pub fn is_light(&self) -> bool {
        self.recent_bytes() <= MAX_LIGHT_BYTES
    }

    /// Whether the sync is likely to be worth a thread. An idle table in a folder takes no time.
    pub fn is_busy(&self) -> bool {
        let is_local = self.table.lake().local_path("").is_some();
        self.idle.is_none() && (!is_local || self.recent_bytes() > 0)
    }

    /// Reads the head. The listing of the landing folder serves only if that head is older than it.
    pub fn start(self) -> Result<Start> {
        let (is_light, before) = (self.is_light(), self.metadata.highest());
        let head = Head::from_listing(&self.table, self.metadata)?;
        let listed = Some(self.contents).filter(|_| head.as_ref().map(|it| it.version()) == before);
        Ok(Start { head, listed, is_light })
    }
}

/// Whether a catalog shows the table as it was when it settled.
fn shows(catalog: &dyn Pointer, table: &Table, settled: &Settled) -> bool {
    match catalog.read(table) {
        Ok(None) => settled.version.is_none(),
        Ok(Some(Position { version, foreign: None, .. })) => {
            version.is_some() && version == settled.version
        }
        _ => false,
    }
}
