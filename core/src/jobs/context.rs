//! What every job starts from.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::{PlanId, Report, Status};
use crate::config::{Definition, Hasher, Settings};
use crate::datafile::DataFile;
use crate::host::Requests;
use crate::landing::{Contents, Zone};
use crate::schema::TableName;
use crate::sources::dialect_of;
use crate::table::{CommitId, Head, Lake, Ledger, Table, Version};
use crate::{Error, Result};

/// One execution of a job, on the head that it found.
pub struct Context<'a> {
    pub lake: &'a Lake,
    pub table: Table,
    /// `None` if the table has never had a version. It may be a tombstone.
    pub head: Option<Head>,
    /// Each execution draws its own plan id, so two at once cannot disturb each other.
    pub plan_id: PlanId,
    /// A listing of the landing folder since which no other writer has committed, for its first use.
    listed: Mutex<Option<Contents>>,
    hasher: Arc<OnceLock<Option<Hasher>>>,
}

impl<'a> Context<'a> {
    /// Reads the table's head.
    pub fn open(lake: &'a Lake, name: &TableName) -> Result<Self> {
        Ok(Self::at(lake, name, lake.table(name).head()?, None))
    }

    /// For a caller that has read the head, and may have `listed` the landing folder.
    pub fn at(
        lake: &'a Lake,
        name: &TableName,
        head: Option<Head>,
        listed: Option<Contents>,
    ) -> Self {
        let version = Version::after(head.as_ref());
        let plan_id = PlanId { table: name.clone(), id: CommitId(lake.host.new_id()), version };
        Self {
            lake,
            table: lake.table(name),
            head,
            plan_id,
            listed: listed.into(),
            hasher: Arc::default(),
        }
    }

    pub fn requests(&self) -> Requests {
        self.lake.host.requests(&*self.lake.storage)
    }

    /// Runs `work` on a host that has this much less scratch disk, since files of the job lie there.
    pub fn with_disk_taken<T>(&self, size_bytes: u64, work: impl FnOnce(&Context) -> T) -> T {
        let mut lake = self.lake.clone();
        lake.host.disk_bytes = lake.host.disk_bytes.saturating_sub(size_bytes);
        let (table, head, plan_id) = (self.table.clone(), self.head.clone(), self.plan_id.clone());
        work(&Context {
            lake: &lake,
            table,
            head,
            plan_id,
            listed: Mutex::default(),
            hasher: self.hasher.clone(),
        })
    }

    pub fn name(&self) -> &TableName {
        self.table.name()
    }

    /// The head, unless the table does not exist or is dropped.
    pub fn live(&self) -> Option<&Head> {
        self.head.as_ref().filter(|head| !head.is_dropped())
    }

    /// The head, for a job that cannot create the table.
    pub fn existing(&self) -> Result<&Head> {
        self.live().ok_or_else(|| self.lake.no_such_table(&self.table))
    }

    /// The table's data files, oldest first.
    pub fn files(&self) -> Result<Vec<DataFile>> {
        self.live().map_or(Ok(Vec::new()), |head| self.table.files(&self.lake.host, head))
    }

    /// The landing files that the table has dealt with. A dropped table keeps its ledger.
    pub fn ledger(&self) -> Result<Ledger> {
        self.head.as_ref().map_or(Ok(Ledger::new()), |head| self.table.ledger(head))
    }

    /// Lists the table's landing folder.
    pub fn list_landing(&self) -> Result<(Zone, Contents)> {
        let zone = Zone::open(self.lake)?;
        let listed = self.listed.lock().unwrap_or_else(PoisonError::into_inner).take();
        listed.map_or_else(|| zone.list(self.name()), Ok).map(|contents| (zone, contents))
    }

    /// The table's definition with these settings, which may not change its key.
    pub fn configured(&self, settings: &[(String, String)]) -> Result<Definition> {
        let mut definition = self.live().map(|head| head.definition().clone()).unwrap_or_default();
        if let Some(head) = &self.head {
            // A table that is created again never gives a new column an old one's id.
            definition.schema.last_id = head.definition().schema.last_id;
        }
        definition.configure(settings)?;
        match self.live().map(|head| head.definition()) {
            Some(stored) if !stored.has_key_of(&definition) => {
                Err(stored.refuse_other_key(self.name()))
            }
            Some(stored) => {
                stored.check_needs_no_alter(&definition, self.name()).map(|()| definition)
            }
            None => Ok(definition),
        }
    }

    /// Refuses to apply landing files a second time if they are not made for that.
    pub fn ensure_replayable(&self) -> Result<()> {
        let source = self.live().map(|head| head.definition().settings.source);
        if !source.is_some_and(|source| dialect_of(source).is_own_log()) {
            return Ok(());
        }
        let name = self.name();
        Err(Error::refused(format!("{name} is a replica, whose landing files apply only once"))
            .with_remedy(format!("after `lakewright drop {name}`, `replicate` copies it anew")))
    }

    /// What hashes the columns of a table with these settings. Its secret is fetched once.
    pub fn hasher(&self, settings: &Settings) -> Result<Option<Hasher>> {
        if let Some(hasher) = self.hasher.get() {
            return Ok(hasher.clone());
        }
        let hasher = Hasher::open(settings, &self.lake.options)?;
        Ok(self.hasher.get_or_init(|| hasher).clone())
    }

    /// The report of a job that commits nothing.
    pub fn report(&self, status: Status) -> Report {
        Report::new(self.name(), self.live().map(|head| head.version()), status)
    }
}
