//! What waits for one table: the listing of its landing folder, minus what its ledger holds.

use std::time::Duration;

use chrono::{DateTime, Utc};

use super::dialect::is_key_file;
use super::{Contents, Hold, Listed, Waiting, Zone, hashes, order, settings, writers};
use crate::config::Definition;
use crate::sources::dialect_of;
use crate::storage::ObjectInfo;
use crate::table::{Head, Lake, LandingEntry, LandingState, Ledger, Table};
use crate::{Error, ErrorKind, Result};

pub struct Backlog {
    pub zone: Zone,
    /// To tell later whether the folder has changed.
    pub listed: Listed,
    /// The table with the edits of its settings files, unless `hold` says what is wrong with them.
    pub definition: Option<Definition>,
    /// The files that may be applied now, in order.
    pub files: Vec<Waiting>,
    /// What stops the files after those.
    pub hold: Option<Hold>,
    /// How many files wait, including those that are held.
    pub count: usize,
    /// When the oldest of those landed, unless the table is dropped.
    pub since: Option<DateTime<Utc>>,
    pub warnings: Vec<String>,
    /// Looking again at once would find more.
    pub more: bool,
    /// A file that is held may be whole by then, with no event to say so.
    pub look_again: Option<Duration>,
    /// Whether `files` end early, since one that alters the table is a batch of its own.
    pub is_cut: bool,
    /// The entries that the ledger no longer needs.
    pub forgettable: Vec<String>,
    /// The listing, if it shows nothing that holds a file up. It can then serve the next batch too.
    pub reusable: Option<Contents>,
}

/// A ledger forgets nothing while it is shorter.
const MIN_ENTRIES_TO_FORGET: usize = 100;

impl Backlog {
    /// `contents` is a listing since which no other writer has committed.
    pub fn of(
        lake: &Lake,
        (zone, contents): (Zone, Contents),
        table: &Table,
        head: Option<&Head>,
        ledger: &Ledger,
    ) -> Result<Self> {
        let (mut files, finished) = waiting(lake, &zone, table, &contents, ledger)?;
        let mut backlog = Self {
            zone,
            listed: contents.listed.clone(),
            definition: None,
            files: Vec::new(),
            hold: None,
            count: files.iter().filter(|file| file.object.size_bytes > 0).count(),
            since: None,
            warnings: Vec::new(),
            more: !finished,
            look_again: None,
            is_cut: false,
            forgettable: Vec::new(),
            reusable: None,
        };
        backlog.warnings.extend(contents.warning.clone().filter(|_| backlog.count > 0));
        let name = table.name();
        if head.is_some_and(|head| head.is_dropped()) {
            let why = format!("{name} is dropped, and its files wait for `lakewright create`");
            backlog.hold = (backlog.count > 0).then_some(Hold::Wait(why));
            return Ok(backlog);
        }
        let non_empty = files.iter().filter(|file| file.object.size_bytes > 0);
        backlog.since = non_empty.map(|file| file.object.modified).min();
        let Self { zone, warnings, .. } = &mut backlog;
        let definition = match settings::configure(lake, zone, &contents, table, head, warnings) {
            Ok(Some(definition)) if finished => definition,
            Ok(Some(_)) => return Ok(backlog),
            Ok(None) => {
                backlog.hold = (backlog.count > 0).then(|| Hold::Wait(settings::NO_KEY.into()));
                return Ok(backlog);
            }
            Err(error) if error.kind() == ErrorKind::Refused => {
                backlog.hold = Some(Hold::Block(error));
                return Ok(backlog);
            }
            Err(error) => return Err(error),
        };
        let dialect = dialect_of(definition.settings.source);
        let look_again = match dialect.is_own_log() {
            true => None,
            false => writers::hold_growing_files(lake, &backlog.zone, &mut files)?,
        };
        if dialect.is_own_log() && ledger.len() >= MIN_ENTRIES_TO_FORGET {
            let applied = ledger.iter().filter(|(_, entry)| entry.state.is_applied());
            let older = applied.rev().skip(1).map(|(name, _)| name);
            backlog
                .forgettable
                .extend(older.filter(|it| !contents.files.contains_key(*it)).cloned());
        }
        if backlog.count > 0 && !contents.has_no_gap {
            files = settle(&backlog.zone, table, &contents, files)?;
        }
        files.retain(|file| file.object.size_bytes > 0 || !file.ready);
        (backlog.files, backlog.hold) = order::next(&definition.settings, files, &contents, ledger);
        backlog.reusable =
            backlog.hold.is_none().then_some(Contents { has_no_gap: true, ..contents });
        let alter = backlog.files.iter().position(|file| dialect.alters_table(&file.name));
        if let Some(length) = alter.map(|at| at.max(1)).filter(|it| *it < backlog.files.len()) {
            backlog.files.truncate(length);
            (backlog.hold, backlog.is_cut) = (None, true);
        }
        backlog.look_again =
            look_again.filter(|_| matches!(backlog.hold, Some(Hold::StillWritten(_))));
        backlog.definition = Some(definition);
        Ok(backlog)
    }

    /// The file that is next, if it alters the table.
    pub fn next_alter(&self) -> Option<&Waiting> {
        let dialect = dialect_of(self.definition.as_ref()?.settings.source);
        self.files.first().filter(|file| dialect.alters_table(&file.name))
    }
}

/// The files whose content the ledger lacks, whatever holds them up.
pub fn waiting_names(
    lake: &Lake,
    (zone, contents): &(Zone, Contents),
    table: &Table,
    ledger: &Ledger,
) -> Result<Vec<String>> {
    let (files, finished) = waiting(lake, zone, table, contents, ledger)?;
    if !finished {
        return Err(Error::transient("there was no time to compare all landing files"));
    }
    Ok(files.into_iter().filter(|file| file.object.size_bytes > 0).map(|file| file.name).collect())
}

/// The files whose content the ledger lacks, and whether there was time to tell.
fn waiting(
    lake: &Lake,
    zone: &Zone,
    table: &Table,
    contents: &Contents,
    ledger: &Ledger,
) -> Result<(Vec<Waiting>, bool)> {
    let (mut files, mut to_compare) = (Vec::new(), Vec::new());
    for (name, object) in
        contents.files.iter().filter(|(name, it)| !is_key_file(name, it.size_bytes))
    {
        let entry = ledger.get(name);
        let may_match = |entry: &&LandingEntry| {
            entry.state != LandingState::WaitingWithBadRows && entry.size_bytes == object.size_bytes
        };
        match entry.filter(may_match) {
            Some(entry) if entry.etag == object.etag => {}
            // It has no hash because it could not be read, and making it readable changes nothing.
            Some(entry) if entry.hash.is_empty() && entry.has_etag_but_for_change_time(object) => {}
            Some(entry) => to_compare.push((name, object, entry)),
            None => files.push(Waiting::new(name, object, entry)),
        }
    }
    // A file that may only have had its permissions taken away must not stop the table.
    let lookups = to_compare.iter().map(|(_, object, entry)| hashes::Lookup {
        object,
        if_unreadable: entry.has_etag_but_for_change_time(object).then_some(&entry.hash),
    });
    let (hashes, finished) = hashes::look_up(lake, zone, table.name(), lookups.collect())?;
    for (name, object, entry) in to_compare {
        let hash = hashes.get(&object.path);
        if hash != Some(&entry.hash) {
            files
                .push(Waiting { ready: hash.is_some(), ..Waiting::new(name, object, Some(entry)) });
        }
    }
    Ok((files, finished))
}

/// Lists again, and leaves ready only the files that were whole all along.
///
/// A listing that takes several replies, or reads a disk, may show a file and miss one that landed
/// just before. The second listing shows that one, and it holds up those that follow it.
fn settle(
    zone: &Zone,
    table: &Table,
    first: &Contents,
    mut files: Vec<Waiting>,
) -> Result<Vec<Waiting>> {
    let second = match &first.listed.folder {
        Some((folder, _)) => zone.walk(folder)?.files,
        None => zone.list(table.name())?.files,
    };
    let etag = |object: &ObjectInfo| object.etag.clone();
    files.retain(|file| second.contains_key(&file.name));
    for (name, object) in second.iter().filter(|(name, it)| !is_key_file(name, it.size_bytes)) {
        if first.files.get(name).map(etag) != Some(etag(object)) {
            files.push(Waiting { ready: false, ..Waiting::new(name, object, None) });
        }
    }
    let changed = |file: &Waiting| second.get(&file.name).map(etag) != Some(etag(&file.object));
    files.iter_mut().filter(|file| changed(file)).for_each(|file| file.ready = false);
    Ok(files)
}
