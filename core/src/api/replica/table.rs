//! Finds or makes the lake's table for a source table.

use super::SourceTable;
use super::record::Record;
use super::staging::folder_of;
use crate::api::SettingEdits;
use crate::config::{Alter, Definition, Source};
use crate::landing::{self, Contents, Zone};
use crate::schema::TableName;
use crate::sources::dialect_of;
use crate::steps::Job;
use crate::storage::PutMode;
use crate::table::{Head, Lake};
use crate::{Error, Result};

/// It holds the name of the table's producer, and keeps the table's landing folder in being.
const OWNER_FILE: &str = "_replica";

pub(super) struct Destination {
    /// As it will be once the files that wait have been applied.
    pub definition: Definition,
    pub has_rows: bool,
    pub warnings: Vec<String>,
}

impl Destination {
    pub fn open(
        lake: &Lake,
        zone: &Zone,
        (owner, name): (&str, &TableName),
        source: &SourceTable,
    ) -> Result<Self> {
        let (table, folder) = (lake.table(name), folder_of(name));
        // The listing must be the newer of the two, or a file could be in neither.
        let mut head = table.head()?.filter(|head| !head.is_dropped());
        let mut contents = zone.list_with_defaults(name, &folder)?;
        let is_replica = |head: &Head| head.definition().settings.source == Source::Replica;
        if head.as_ref().is_some_and(|head| !is_replica(head) && head.totals().rows() > 0) {
            return Err(Error::refused(format!("{name} has rows that came another way")).with_remedy(
                format!("rename it, or have them replaced with `lakewright alter {name} --source replica`"),
            ));
        }
        claim(lake, zone, (owner, &folder), &contents)?;
        if !head.as_ref().is_some_and(is_replica) {
            // They were meant for a table that has been dropped.
            let stale = std::mem::take(&mut contents.files).into_values().map(|it| it.path);
            zone.store.delete(&Vec::from_iter(stale))?;
            make_replica(lake, (zone, &contents), name, head.is_some(), source)?;
            head = table.head()?;
        }
        let (head, mut warnings) = (head.ok_or_else(|| lake.no_such_table(&table))?, Vec::new());
        let edited = landing::configure(lake, zone, &contents, &table, Some(&head), &mut warnings)?;
        let mut definition = edited.unwrap_or_else(|| head.definition().clone());
        definition.declare()?;
        let (ledger, mut has_rows) = (table.ledger(&head)?, head.totals().rows() > 0);
        for (file, object) in contents.files.iter().filter(|(file, _)| !ledger.contains_key(*file))
        {
            if dialect_of(Source::Replica).alters_table(file) {
                definition = definition.altered(&landing::read_alter(zone, file, object)?.0)?;
            } else {
                has_rows = true;
            }
        }
        Ok(Self { definition, has_rows, warnings })
    }
}

/// Refuses a landing folder that another producer uses.
fn claim(
    lake: &Lake,
    zone: &Zone,
    (owner, folder): (&str, &str),
    contents: &Contents,
) -> Result<()> {
    let path = format!("{folder}/{OWNER_FILE}");
    let taken = |by: &str| {
        Error::refused(format!("{} is in use by {by}", zone.store.url(folder)))
            .with_remedy("give each source table a name of its own, or a lake of its own")
    };
    match zone.store.get(&path)?.map(|(text, _)| String::from_utf8_lossy(&text).into_owned()) {
        Some(other) if other == owner => return Ok(()),
        Some(other) if !Record::read(lake, &other)?.0.state.is_null() => {
            return Err(taken(&format!("the replication {other:?}")));
        }
        None if !contents.files.is_empty() => return Err(taken("another producer")),
        _ => {}
    }
    zone.store.put(&path, owner.to_owned().into(), PutMode::Overwrite).map(drop)
}

/// A new table takes the landing zone's settings, as one that `sync` makes does.
fn make_replica(
    lake: &Lake,
    listed: (&Zone, &Contents),
    name: &TableName,
    exists: bool,
    source: &SourceTable,
) -> Result<()> {
    let own = SettingEdits::new().source(Source::Replica);
    if exists {
        let alter = Alter { settings: own.into(), ..Alter::default() };
        return lake.run_job(name, Job::Alter(alter)).map(drop);
    }
    lake.check_new_name(name)?;
    let own = Vec::from(own.key(source.key_names()).set("append", "false"));
    let mut keyed = Definition::default();
    keyed.configure(&own)?;
    let table = (&lake.table(name), None);
    let edited = landing::configure_from(lake, listed, table, keyed, &mut Vec::new())?;
    let columns = source.columns.iter();
    let mut settings: Vec<_> =
        columns.fold(SettingEdits::new(), |edits, it| edits.column(&it.name, it.ty)).into();
    settings.extend(edited.into_iter().flat_map(|it| it.landing_settings).chain(own));
    lake.run_job(name, Job::Create { settings }).map(drop)
}
