//! Lands a producer's files exactly once, in step with its state.
//!
//! Files are first staged, where no step looks. One conditional put then records the state with
//! their names, and only after that are they moved to their tables' folders. A run that starts after
//! a crash finishes the moves of the last commit, and deletes whatever else is staged.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, PoisonError};

use chrono::{DateTime, Utc};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::mapping::Plan;
use super::record::Record;
use super::staging::Staging;
use super::table::Destination;
use super::{ChangeWriter, Mapping, SourceTable, StagedFile};
use crate::api::sync_tables::sync_tables;
use crate::config::Hasher;
use crate::error::Doing;
use crate::landing::{Zone, applied_before, is_change_file};
use crate::schema::TableName;
use crate::sources::replica::ALTER_SUFFIX;
use crate::steps::{Report, Turn};
use crate::storage::{self, PutMode};
use crate::table::Lake;
use crate::{Error, Result, format};

const STAGING_FOLDER: &str = "_replicate";

/// One producer's way into a lake. Opening it shuts out any earlier run of that producer.
#[derive(Clone)]
pub struct Outbox {
    lake: Lake,
    name: String,
    staging: Staging,
    next: Arc<Mutex<Next>>,
}

/// What the next commit goes on from.
struct Next {
    number: i64,
    write: PutMode,
}

/// What [`Outbox::map_table`] found.
#[non_exhaustive]
pub struct Mapped {
    /// To keep in the state, and to pass in next time.
    pub mapping: Mapping,
    /// It gives the table the source's columns. Commit it with `mapping`, before the writer's files.
    pub alter: Option<StagedFile>,
    /// Whether the changes alone will not make the table equal to its source.
    pub needs_copy: bool,
    /// Whether a copy must begin with a truncate.
    pub has_rows: bool,
    pub writer: ChangeWriter,
    pub warnings: Vec<String>,
}

impl Outbox {
    /// Also gives the state of the last commit. Unless the producer `merges` its files itself, the lake
    /// needs a landing zone.
    pub fn open<T: DeserializeOwned>(
        lake: &Lake,
        name: &str,
        merges: bool,
    ) -> Result<(Self, Option<T>)> {
        let lake = lake.reopened();
        let zone = choose_zone(&lake, merges)?;
        lake.ensure_exists()?;
        let (lake, name) = (zone.attached_to(&lake), name.to_owned());
        let (mut record, mode) = Record::read(&lake, &name)?;
        // After this, an earlier run cannot commit the files that are deleted below.
        let write = record.write(&lake, &name, mode)?;
        let (host, folder) = (lake.host.clone(), format!("{STAGING_FOLDER}/{name}"));
        let staging = Staging { zone, host, folder };
        staging.land(&record.files)?;
        staging.clear()?;
        let next = Arc::new(Mutex::new(Next { number: record.next_number, write }));
        Ok((Self { lake, name, staging, next }, record.state()?))
    }

    /// Works out how `table` stores the source's columns, and makes the table if need be. `before` is
    /// the last mapping that was committed for the same source table.
    ///
    /// An error of the kind [`Refused`](crate::ErrorKind::Refused) or
    /// [`Usage`](crate::ErrorKind::Usage) says why the table cannot follow its source.
    pub fn map_table(
        &self,
        table: &TableName,
        source: &SourceTable,
        before: Option<&Mapping>,
    ) -> Result<Mapped> {
        let Self { lake, name, staging, .. } = self;
        let Destination { definition, has_rows, mut warnings } =
            Destination::open(lake, &staging.zone, (name, table), source)?;
        let Plan { mapping, alter, needs_copy, definition } =
            Plan::new(table, &definition, source, before, &mut warnings)?;
        let hasher = Hasher::open(&definition.settings, &lake.options)?;
        let writer = ChangeWriter::new(staging.clone(), table.clone(), &mapping, hasher);
        let stage = |alter| staging.stage(table, ALTER_SUFFIX, format::encode(&alter)?.into());
        let alter = alter.map(stage).transpose()?;
        Ok(Mapped { mapping, alter, needs_copy, has_rows, writer, warnings })
    }

    /// Records `state`, and lands `files` in this order. After a crash or an error, both have happened
    /// by the time that the outbox is open again, or neither. `status` shows the `blocked` tables.
    /// With no state, the producer gives up its tables.
    pub fn commit(
        &self,
        state: Option<&impl Serialize>,
        mut files: Vec<StagedFile>,
        blocked: BTreeMap<TableName, String>,
    ) -> Result<()> {
        let mut next = self.next.lock().unwrap_or_else(PoisonError::into_inner);
        // By the clock, a producer that takes over a table goes on above the last one's numbers.
        next.number = next.number.max(self.lake.host.now().timestamp_micros());
        for file in &mut files {
            file.name = format!("{:020}{}", next.number, file.name);
            next.number += 1;
        }
        let state = serde_json::to_value(state).doing("encoding a replication's state")?;
        let mut record =
            Record { next_number: next.number, files, blocked, state, ..Record::default() };
        next.write = record.write(&self.lake, &self.name, next.write.clone())?;
        self.staging.land(&record.files)
    }

    /// Applies the files that wait for these tables, and deletes those that are applied.
    pub fn merge(&self, tables: &[&TableName], mut each: impl FnMut(&TableName, Result<Report>)) {
        let _ = sync_tables(&self.lake, (tables, None), Turn::Wait, &mut |table, report| {
            each(table, report.and_then(|report| self.delete_applied(table).map(|()| report)));
            ControlFlow::Continue(())
        });
    }

    fn delete_applied(&self, name: &TableName) -> Result<()> {
        let (table, zone) = (self.lake.table(name), &self.staging.zone);
        let Some(head) = table.head()? else { return Ok(()) };
        let files = applied_before(&self.lake, zone, (&table, &head), DateTime::<Utc>::MAX_UTC)?;
        zone.store.delete(&Vec::from_iter(files.into_iter().map(|file| file.object.path)))
    }

    /// The table's newest version, which shows whether anyone has acted on what blocks it.
    pub fn version_of(&self, table: &TableName) -> Result<Option<u64>> {
        Ok(self.lake.table(table).head()?.map(|head| head.version().0))
    }
}

/// A lake with no landing zone gets a private one, which stays in use until it is empty.
fn choose_zone(lake: &Lake, merges: bool) -> Result<Zone> {
    let mut private = lake.clone();
    let url = lake.storage.url(&format!("{}/replica-landing", TableName::SYSTEM_FOLDER));
    private.landing = Some(storage::open(&url, &lake.options)?);
    let (private, mut has_files) = (Zone::open(&private)?, false);
    private.store.walk("", &mut |object| {
        has_files |= is_change_file(&object.path) || object.path.starts_with(STAGING_FOLDER);
        Ok(())
    })?;
    match (merges, has_files) {
        (true, true) => Ok(private),
        (true, false) => Ok(Zone::find(lake)?.unwrap_or(private)),
        (false, false) => Zone::open(lake),
        (false, true) => {
            Err(Error::failed(format!("files wait in {url}, where no other step looks"))
                .with_remedy("run once without --land-only"))
        }
    }
}
