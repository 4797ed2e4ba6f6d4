//! Reads one batch of transactions from the slot, without consuming them, into change files.

use std::collections::{BTreeMap, BTreeSet};

use lakewright_core::replica::{Mapped, Outbox, StagedFile};
use lakewright_core::{Error, Result, TableName};

use crate::log::{Lsn, Snapshot, Transaction};
use crate::options::Caller;
use crate::pgoutput::{self, Change, Message, Relation};
use crate::session::Session;
use crate::state::{Followed, Phase, Progress};
use crate::table_changes::{Layout, TableChanges};

/// A batch ends with the transaction that takes it past this. The server first writes the whole batch
/// to its temporary files.
const MAX_MESSAGES: usize = 2_000_000;
/// What binary COPY puts before its first row, and before the one cell of each.
const COPY_SIGNATURE: &[u8] = b"PGCOPY";
const COPY_HEADER_BYTES: usize = 19;
const ROW_HEADER_BYTES: usize = 6;

pub struct Stream<'a> {
    outbox: &'a Outbox,
    caller: &'a Caller<'a>,
    /// That of the catalog. What it does not see may have altered a table, and waits for the next batch.
    snapshot: &'a Snapshot,
    progress: Progress,
    /// By their ids in the database.
    tables: BTreeMap<u32, Target<'a>>,
    transaction: Transaction,
    has_ended: bool,
    /// The last table that was described, if that was the last message.
    described: Option<u32>,
    held_bytes: usize,
    max_held_bytes: usize,
}

struct Target<'a> {
    name: &'a TableName,
    followed: &'a mut Followed,
    relation: Option<Relation>,
    /// That of `relation`, once a change has needed it.
    layout: Option<Layout>,
    alter: Option<StagedFile>,
    changes: Option<TableChanges>,
}

impl<'a> Stream<'a> {
    pub fn new(
        (outbox, caller): (&'a Outbox, &'a Caller<'a>),
        (snapshot, progress): (&'a Snapshot, Progress),
        tables: &'a mut BTreeMap<TableName, Followed>,
        max_held_bytes: usize,
    ) -> Self {
        let tables = tables.iter_mut().map(|(name, followed)| {
            let (relation, layout, alter, changes) = Default::default();
            (followed.shape.oid, Target { name, followed, relation, layout, alter, changes })
        });
        let (tables, (transaction, has_ended, described, held_bytes)) =
            (tables.collect(), Default::default());
        Self {
            outbox,
            caller,
            snapshot,
            progress,
            tables,
            transaction,
            has_ended,
            described,
            held_bytes,
            max_held_bytes,
        }
    }

    /// Has these tables follow their sources' columns, even if no row of theirs changes.
    pub fn open(&mut self, names: &BTreeSet<TableName>) -> Result<()> {
        let mut named = self.tables.values_mut().filter(|table| names.contains(table.name));
        named.try_for_each(|table| table.write((self.outbox, self.caller), |_, _| Ok(())))
    }

    /// Reads up to `end`, which the log had reached before the catalog was read.
    pub fn read(&mut self, session: &Session, slot: &str, end: Lsn) -> Result<()> {
        let _span =
            tracing::info_span!("stream", from = %self.progress.position, to = %end).entered();
        let mut count = 0;
        if self.progress.position < end {
            let statement = format!(
                "COPY (SELECT data FROM pg_logical_slot_peek_binary_changes('{slot}', '{end}', {MAX_MESSAGES},
                    'proto_version', '1', 'publication_names', '{slot}')) TO STDOUT (FORMAT binary)"
            );
            session.copy_out(&statement, |row| {
                let has_header = count == 0 && row.starts_with(COPY_SIGNATURE);
                let start = ROW_HEADER_BYTES + if has_header { COPY_HEADER_BYTES } else { 0 };
                // Only the trailer is shorter.
                let Some(message) = row.get(start..) else { return Ok(()) };
                count += 1;
                let malformed = || Error::failed("the slot has sent a message that cannot be read");
                if self.has_ended {
                    Ok(())
                } else {
                    self.take(pgoutput::parse(message).ok_or_else(malformed)?)
                }
            })?;
        }
        if count < MAX_MESSAGES && !self.has_ended {
            self.progress.position = self.progress.position.max(end);
            self.progress.time_micros = self.snapshot.time_micros;
        }
        Ok(())
    }

    fn take(&mut self, message: Message) -> Result<()> {
        let described = self.described.take();
        // After a crash the server may send again what it has sent before.
        let is_landed = self.transaction.commit < self.progress.position;
        match message {
            Message::Begin(transaction) => {
                self.caller.ensure_running()?;
                (self.transaction, self.has_ended) =
                    (transaction, !self.snapshot.sees(&transaction));
            }
            Message::Relation(oid, relation) => {
                self.described = Some(oid);
                if let Some(table) = self.tables.get_mut(&oid) {
                    (table.relation, table.layout) = (Some(relation), None);
                }
            }
            _ if is_landed => {}
            Message::Commit(end) => {
                (self.progress.position, self.progress.time_micros) =
                    (end, self.transaction.time_micros);
            }
            Message::Change(oid, change) => self.change(oid, &change, described)?,
            Message::Truncate(oids) => {
                let (context, transaction) = ((self.outbox, self.caller), &self.transaction);
                for (_, table) in self.tables.iter_mut().filter(|(oid, _)| oids.contains(oid)) {
                    let Some(time_micros) = table.time_of(transaction) else { continue };
                    table.write(context, |changes, _| changes.writer.truncate(time_micros))?;
                }
            }
            Message::Other => {}
        }
        Ok(())
    }

    /// The first change in a partition comes just after that has been `described`.
    fn change(&mut self, oid: u32, change: &Change, described: Option<u32>) -> Result<()> {
        let (context, transaction) = ((self.outbox, self.caller), &self.transaction);
        let Some(table) = self.tables.get_mut(&oid) else { return Ok(()) };
        let Some(time_micros) = table.time_of(transaction) else { return Ok(()) };
        if table.layout.is_none() {
            table.layout =
                table.relation.as_ref().and_then(|it| Layout::of(table.followed, it, transaction));
        }
        if table.layout.is_none()
            || described.is_some_and(|part| !table.followed.shape.has_part(part))
        {
            table.copy_again(self.caller, "its changes do not fit what the catalog has shown");
        }
        let held_bytes = &mut self.held_bytes;
        table.write(context, |changes, layout| {
            let before = changes.writer.size_bytes();
            layout.map_or(Ok(()), |layout| changes.change(layout, change, time_micros))?;
            *held_bytes += changes.writer.size_bytes() - before;
            Ok(())
        })?;
        if self.held_bytes > self.max_held_bytes { self.make_room() } else { Ok(()) }
    }

    /// Flushes the tables that hold the most, until half the room is free.
    fn make_room(&mut self) -> Result<()> {
        let size_bytes =
            |table: &Target| table.changes.as_ref().map_or(0, |it| it.writer.size_bytes());
        let mut tables = Vec::from_iter(self.tables.values_mut().filter(|it| it.changes.is_some()));
        tables.sort_by_key(|table| size_bytes(table));
        self.held_bytes = tables.iter().map(|table| size_bytes(table)).sum();
        for table in &mut tables {
            table.write((self.outbox, self.caller), |changes, _| changes.writer.wait())?;
        }
        while let Some(table) = tables.pop().filter(|_| self.held_bytes > self.max_held_bytes / 2) {
            self.held_bytes -= size_bytes(table);
            table.write((self.outbox, self.caller), |changes, _| changes.writer.flush())?;
        }
        Ok(())
    }

    /// How far the batch has come, and each table's files.
    pub fn finish(self) -> Result<(Progress, BTreeMap<TableName, Vec<StagedFile>>)> {
        let mut files = BTreeMap::new();
        for Target { name, followed, alter, changes, .. } in self.tables.into_values() {
            let mut own = Vec::from_iter(alter);
            match changes.map(TableChanges::finish) {
                Some(Ok((rows, warnings))) => {
                    self.caller.warn_of(name, warnings);
                    own.extend(rows);
                }
                Some(Err(error)) => self.caller.report(&followed.block(name, error)?),
                None => {}
            }
            followed.pass(self.progress.position);
            files.extend((!own.is_empty()).then(|| (name.clone(), own)));
        }
        Ok((self.progress, files))
    }
}

impl Target<'_> {
    /// The time to give a transaction's changes, unless the table does not need them.
    fn time_of(&mut self, transaction: &Transaction) -> Option<i64> {
        let Followed { phase, copied_at, time_micros, .. } = self.followed;
        let is_copied = copied_at.as_ref().is_some_and(|snapshot| snapshot.sees(transaction));
        (*phase == Phase::Streaming && !is_copied).then(|| {
            *time_micros = transaction.time_micros.max(*time_micros);
            *time_micros
        })
    }

    /// Runs `work` unless the table has stopped streaming, and blocks the table if that is refused.
    #[inline]
    fn write(
        &mut self,
        (outbox, caller): (&Outbox, &Caller),
        work: impl FnOnce(&mut TableChanges, Option<&Layout>) -> Result<()>,
    ) -> Result<()> {
        let needs_opening = self.changes.is_none() && self.followed.phase == Phase::Streaming;
        let opened = if needs_opening { self.open(outbox, caller) } else { Ok(()) };
        let layout = self.layout.as_ref();
        if let Err(error) =
            opened.and_then(|()| self.changes.as_mut().map_or(Ok(()), |it| work(it, layout)))
        {
            self.changes = None;
            caller.report(&self.followed.block(self.name, error)?);
        }
        Ok(())
    }

    fn open(&mut self, outbox: &Outbox, caller: &Caller) -> Result<()> {
        let Followed { shape, mapping: before, .. } = self.followed;
        let Mapped { mapping, alter, needs_copy, writer, warnings, .. } =
            outbox.map_table(self.name, &shape.source_table(), before.as_ref())?;
        caller.warn_of(self.name, warnings);
        if needs_copy {
            // The copy works the alter out anew, and lands it with the rows.
            self.copy_again(caller, "the lake's table has changed, or lacks some values");
        } else {
            self.changes = Some(TableChanges::new(writer, shape, &mapping));
            (self.alter, *before) = (alter, Some(mapping));
        }
        Ok(())
    }

    fn copy_again(&mut self, caller: &Caller, reason: &str) {
        caller.warn(&format!("{} is copied again, since {reason}", self.name));
        self.followed.start_over(self.followed.shape.clone(), Phase::NeedsCopy);
        self.changes = None;
    }
}
