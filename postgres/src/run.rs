//! A replication's rounds: read the catalog, copy the tables that need it, land a batch of changes,
//! advance the slot, and merge.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use lakewright_core::replica::{Outbox, StagedFile};
use lakewright_core::{Error, ErrorKind, Lake, Result, Status, TableName};

use crate::address::Address;
use crate::catalog::{Catalog, Scope, Table};
use crate::copy::Copier;
use crate::log::{self, Snapshot};
use crate::options::{Caller, Event, Options};
use crate::publication::Publication;
use crate::reconcile::Reconciler;
use crate::selection::Selection;
use crate::session::{Server, Session};
use crate::set_up;
use crate::slot::{self, Facts, Slot};
use crate::state::{Followed, Phase, State};
use crate::stream::Stream;

const MAX_COPIES_AT_ONCE: usize = 4;
/// The rows that wait to become files may take this part of the memory limit, and at most so much.
const HELD_SHARE: usize = 8;
const MAX_HELD_BYTES: usize = 128 << 20;
/// How often a watch commits, and advances the slot, while only other tables change.
const HEARTBEAT: Duration = Duration::from_secs(10);
const PAUSE_AFTER_FAULT: Duration = Duration::from_secs(2);

/// Copies the database's tables into the lake, and then their changes. Without
/// [`Options::watch`] it ends once it has all that was committed when it began.
///
/// A table that cannot be followed is told of as an [`Event::Error`], and stops no other.
pub fn replicate(
    lake: &Lake,
    url: &str,
    options: &Options,
    observe: &(dyn Fn(Event) + Sync),
) -> Result<()> {
    let _span = tracing::info_span!("command", name = %"replicate").entered();
    Selection::new(&options.tables)?;
    let (caller, mut has_begun) = (&Caller::new(options, observe), false);
    loop {
        // A secret may have been rotated since the last connection.
        let outcome = server(lake, url, options).and_then(|server| {
            let mut run = Run::begin(lake, &server, caller)?;
            has_begun = true;
            run.rounds()
        });
        match outcome {
            Err(error) if error.kind() == ErrorKind::Transient && caller.has_stopped() => {
                return Ok(());
            }
            Err(error)
                if error.kind() == ErrorKind::Transient && has_begun && options.watch.is_some() =>
            {
                caller.tell(Event::Error(&error));
                caller.rest(PAUSE_AFTER_FAULT);
            }
            outcome => return outcome,
        }
    }
}

/// Drops the slot and the publication, and has the lake forget them. Its tables stay as they are.
/// Says whether the server had the slot.
pub fn drop_slot(
    lake: &Lake,
    url: &str,
    options: &Options,
    observe: &(dyn Fn(Event) + Sync),
) -> Result<bool> {
    let (session, name) = (server(lake, url, options)?.connect()?, &options.slot);
    slot::lock(&session, name)?;
    let (outbox, _) = Outbox::open::<State>(lake, name, true)?;
    let had_slot = Slot::drop(&session, name)?;
    outbox.commit(None::<&State>, Vec::new(), BTreeMap::new())?;
    match Publication::drop(&session, name) {
        Err(error) if error.kind() == ErrorKind::Refused => {
            observe(Event::Warning(&error.to_string()))
        }
        outcome => outcome?,
    }
    Ok(had_slot)
}

fn server(lake: &Lake, url: &str, options: &Options) -> Result<Server> {
    slot::check_name(&options.slot)?;
    let (address, password) = Address::parse(url, &lake.options.variables)?;
    Server::new(address, password, options.password_secret.as_deref(), &lake.options)
}

struct Run<'a> {
    server: &'a Server,
    caller: &'a Caller<'a>,
    session: Session,
    facts: Facts,
    outbox: Outbox,
    state: State,
    held_bytes: usize,
    /// The tables as they were last committed, and when that was.
    committed: (BTreeMap<TableName, Followed>, Instant),
    /// The tables that have yet to be compared with the lake's.
    unchecked: BTreeSet<TableName>,
    unmerged: BTreeSet<TableName>,
    /// The version that each blocked table had when it was last tried.
    tried: BTreeMap<TableName, Option<u64>>,
}

impl<'a> Run<'a> {
    fn begin(lake: &Lake, server: &'a Server, caller: &'a Caller<'a>) -> Result<Self> {
        let session = server.connect()?;
        let (facts, outbox, state) = set_up::set_up(lake, (server, &session), caller)?;
        let names = BTreeSet::from_iter(state.tables.keys().cloned());
        Ok(Self {
            held_bytes: (lake.host.memory_bytes / HELD_SHARE).min(MAX_HELD_BYTES),
            committed: (state.tables.clone(), Instant::now()),
            unchecked: names.clone(),
            unmerged: names,
            tried: BTreeMap::new(),
            server,
            caller,
            session,
            facts,
            outbox,
            state,
        })
    }

    fn rounds(&mut self) -> Result<()> {
        let mut goal = Snapshot::current(&self.session)?.end;
        log::flush(&self.session, goal, self.caller)?;
        while !self.caller.has_stopped() {
            self.round()?;
            let needs_copy =
                self.state.tables.values().any(|table| table.phase == Phase::NeedsCopy);
            if needs_copy || self.state.progress.is_some_and(|progress| progress.position < goal) {
                continue;
            }
            let Some(interval) = self.caller.options.watch else { break };
            self.caller.rest(interval);
            goal = log::flushed(&self.session)?;
        }
        Ok(())
    }

    fn scope(&self) -> Scope<'a> {
        self.facts.scope(&self.caller.options.slot)
    }

    fn round(&mut self) -> Result<()> {
        let (scope, caller) = (self.scope(), self.caller);
        let progress = set_up::check(&self.session, scope, &self.state)?;
        // Whatever commits before `end` has altered its tables before the catalog is read.
        let (end, selection) =
            (log::flushed(&self.session)?, Selection::new(&self.state.selection)?);
        let catalog = Catalog::read(&self.session, scope, &selection)?;
        let reconciler =
            Reconciler { session: &self.session, scope, user: &self.facts.user, caller };
        let chosen = reconciler.choose(&catalog, &selection, &self.state);
        let mut to_open =
            reconciler.reconcile((&chosen, &catalog.snapshot), &mut self.state, |name| {
                let version = self.outbox.version_of(name)?;
                Ok(self.tried.insert(name.clone(), version) != Some(version))
            })?;
        if !to_open.is_empty() {
            log::flush(&self.session, catalog.snapshot.end, caller)?;
        }
        to_open.append(&mut self.unchecked);

        let start = (&catalog.snapshot, progress);
        let mut stream =
            Stream::new((&self.outbox, caller), start, &mut self.state.tables, self.held_bytes);
        stream.open(&to_open)?;
        stream.read(&self.session, scope.publication, end)?;
        let (progress, files) = stream.finish()?;
        self.state.progress = Some(progress);
        let (tables, time) = &self.committed;
        let is_due = caller.options.watch.is_none() || time.elapsed() >= HEARTBEAT;
        if !files.is_empty() || *tables != self.state.tables || is_due {
            self.commit(files)?;
            // The slot moves only past what is durable.
            let (session, slot) = (&self.session, scope.publication);
            std::thread::scope(|threads| {
                let advanced = threads.spawn(|| Slot::advance(session, slot, progress.position));
                merge(&self.outbox, &mut self.unmerged, caller);
                advanced.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })?;
        }
        self.copy_tables(&chosen)
    }

    fn copy_tables(&mut self, chosen: &BTreeMap<TableName, &Table>) -> Result<()> {
        // A table that has only just been published is copied once the catalog shows that.
        let is_due =
            |table: &Followed| table.phase == Phase::NeedsCopy && table.shape.membership.is_some();
        let mut due = Vec::from_iter(self.state.tables.iter().filter(|(_, table)| is_due(table)));
        if due.iter().any(|(_, table)| !table.is_fully_logged) {
            log::wait_for_writers(&self.session, self.caller)?;
        }
        due.sort_by_key(|(name, _)| chosen[*name].estimated_rows);
        let workers = due.len().min(MAX_COPIES_AT_ONCE);
        let due = due
            .into_iter()
            .map(|(name, it)| (name.clone(), Followed { is_fully_logged: true, ..it.clone() }));
        let queue = Mutex::new(Vec::from_iter(due));
        let queue = || queue.lock().unwrap_or_else(PoisonError::into_inner);
        let (server, scope, caller, outbox) =
            (self.server, self.scope(), self.caller, self.outbox.clone());
        let copier = Copier {
            server,
            scope,
            outbox: &outbox,
            caller,
            file_bytes: self.held_bytes / MAX_COPIES_AT_ONCE,
        };
        std::thread::scope(|threads| {
            let (sender, copies) = std::sync::mpsc::channel();
            let (next, copier) = (|| queue().pop(), &copier);
            for sender in vec![sender; workers] {
                threads.spawn(move || {
                    while let Some((name, mut table)) = next() {
                        let files = copier.copy(&name, chosen[&name], &mut table);
                        _ = sender.send(files.map(|files| (name, table, files)));
                    }
                });
            }
            // Each copy is committed as it ends, so that a kill loses only those that have not.
            let committed = copies.iter().try_for_each(|copy| {
                let (name, table, files) = copy?;
                self.state.tables.insert(name.clone(), table);
                self.tried.insert(name.clone(), self.outbox.version_of(&name)?);
                self.commit(BTreeMap::from([(name, files)]))
            });
            committed.inspect_err(|_| queue().clear())
        })?;
        if workers > 0 {
            merge(&self.outbox, &mut self.unmerged, caller);
        }
        Ok(())
    }

    fn commit(&mut self, files: BTreeMap<TableName, Vec<StagedFile>>) -> Result<()> {
        let counts = Vec::from_iter(files.iter().map(|(name, files)| (name.clone(), files.len())));
        let files = files.into_values().flatten().collect();
        self.outbox.commit(Some(&self.state), files, self.state.blocked())?;
        self.committed = (self.state.tables.clone(), Instant::now());
        for (table, files) in counts.into_iter().filter(|(_, files)| *files > 0) {
            self.caller.tell(Event::Landed { table: &table, files });
            self.unmerged.insert(table);
        }
        Ok(())
    }
}

/// A table stays among the `unmerged` ones while a file of its own waits.
fn merge(outbox: &Outbox, unmerged: &mut BTreeSet<TableName>, caller: &Caller) {
    let tables = std::mem::take(unmerged);
    let tables = Vec::from_iter(tables.iter().filter(|_| !caller.options.land_only));
    outbox.merge(&tables, |table, report| {
        let outcome: Result<(), Error> = report.and_then(|report| {
            caller.warn_of(table, report.warnings.clone());
            if report.status == Status::Committed {
                caller.tell(Event::Merged(&report));
            }
            report.check()
        });
        if let Err(error) = outcome {
            caller.report(&error);
            unmerged.insert(table.clone());
        }
    });
}
