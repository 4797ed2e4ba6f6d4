//! Copies one table under a snapshot of its own. The stream later passes over the transactions which
//! that snapshot has seen, so a copy can begin at any time, and none waits for another.

use lakewright_core::replica::{Mapped, Outbox, StagedFile};
use lakewright_core::{Error, Result, TableName};
use tokio_postgres::error::SqlState;

use crate::catalog::{Scope, Table};
use crate::log::{self, Snapshot};
use crate::options::{Caller, Event};
use crate::session::{Server, Session, has_code, identifier};
use crate::state::{Followed, Phase};
use crate::table_changes::TableChanges;

const ROWS_PER_REPORT: u64 = 1 << 14;

pub struct Copier<'a> {
    pub server: &'a Server,
    pub scope: Scope<'a>,
    pub outbox: &'a Outbox,
    pub caller: &'a Caller<'a>,
    /// The rows that make one file, as they are in memory.
    pub file_bytes: usize,
}

impl Copier<'_> {
    /// Gives the files to commit with `followed`. That still needs a copy if the table has changed
    /// since the catalog was read.
    pub fn copy(
        &self,
        name: &TableName,
        table: &Table,
        followed: &mut Followed,
    ) -> Result<Vec<StagedFile>> {
        let _span = tracing::info_span!("copy", table = %name).entered();
        let (session, mut files) = (self.server.connect()?, Vec::new());
        let Some((table, snapshot)) = self.begin(&session, table)? else { return Ok(files) };
        followed.start_over(table.shape.clone(), Phase::NeedsCopy);
        if !followed.is_fully_logged {
            return Ok(files);
        }
        let time_micros = followed.time_micros.max(snapshot.time_micros);
        let mapped =
            self.outbox.map_table(name, &table.shape.source_table(), followed.mapping.as_ref());
        let copied =
            mapped.and_then(|Mapped { mapping, alter, has_rows, writer, warnings, .. }| {
                self.caller.warn_of(name, warnings);
                files.extend(alter);
                let mut changes = TableChanges::new(writer, &table.shape, &mapping);
                let mapping = followed.mapping.insert(mapping);
                let stored =
                    (0..table.shape.columns.len()).filter(|at| mapping.stored_type(*at).is_some());
                if has_rows {
                    changes.writer.truncate(time_micros)?;
                }
                self.copy_rows(
                    &session,
                    (name, &table),
                    &Vec::from_iter(stored),
                    time_micros,
                    &mut changes,
                )?;
                changes.finish()
            });
        self.caller.tell(Event::Copied(name));
        match copied {
            Ok((rows, warnings)) => {
                self.caller.warn_of(name, warnings);
                session.run("COMMIT")?;
                log::flush(&session, snapshot.end, self.caller)?;
                files.extend(rows);
                (followed.phase, followed.time_micros) = (Phase::Streaming, time_micros);
                followed.copied_at = Some(snapshot);
            }
            Err(error) => self.caller.report(&followed.block(name, error)?),
        }
        Ok(files)
    }

    /// The lock comes before the snapshot, to which a table that is rewritten later would seem empty.
    fn begin(&self, session: &Session, table: &Table) -> Result<Option<(Table, Snapshot)>> {
        session.run("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")?;
        match session.run(&format!("LOCK TABLE {} IN ACCESS SHARE MODE", rows_of(table))) {
            Err(error) if has_code(&error, &SqlState::UNDEFINED_TABLE) => return Ok(None),
            locked => locked?,
        }
        let snapshot = Snapshot::current(session)?;
        let now = Table::read(session, self.scope, [table.shape.oid].into_iter())?.pop();
        let now = now.filter(|now| now.name == table.name && now.check_publishable().is_ok());
        Ok(now.map(|now| (now, snapshot)))
    }

    /// Only the columns at `positions` leave the server.
    fn copy_rows(
        &self,
        session: &Session,
        (name, table): (&TableName, &Table),
        positions: &[usize],
        time_micros: i64,
        changes: &mut TableChanges,
    ) -> Result<()> {
        let columns = positions.iter().map(|at| identifier(&table.shape.columns[*at].name));
        let query =
            format!("SELECT {} FROM {}", Vec::from_iter(columns).join(", "), rows_of(table));
        let (mut rows, mut unescaped, estimated_rows) = (0, Vec::new(), table.estimated_rows);
        session.copy_out(&format!("COPY ({query}) TO STDOUT"), |line| {
            if rows % ROWS_PER_REPORT == 0 {
                self.caller.ensure_running()?;
                self.caller.tell(Event::Copying { table: name, rows, estimated_rows });
            }
            rows += 1;
            changes.writer.upsert(time_micros);
            let (mut ends, mut start) = (memchr::memchr3_iter(b'\t', b'\n', b'\\', line), 0);
            for position in positions {
                let mut is_escaped = false;
                let end = ends.find(|at| {
                    is_escaped |= line[*at] == b'\\';
                    line[*at] != b'\\'
                });
                let end = end.ok_or_else(|| Error::failed("a row of COPY is cut short"))?;
                match &line[std::mem::replace(&mut start, end + 1)..end] {
                    text if !is_escaped => changes.value(*position, text)?,
                    br"\N" => {}
                    text => changes.value(*position, unescape(text, &mut unescaped))?,
                }
            }
            if changes.writer.size_bytes() >= self.file_bytes {
                changes.writer.flush()
            } else {
                Ok(())
            }
        })
    }
}

/// A table that others inherit from has only its own rows, and those are tables of their own.
fn rows_of(table: &Table) -> String {
    format!("{}{}", if table.shape.is_partitioned { "" } else { "ONLY " }, table.quoted())
}

fn unescape<'a>(mut text: &[u8], out: &'a mut Vec<u8>) -> &'a [u8] {
    out.clear();
    while let Some(at) = memchr::memchr(b'\\', text).filter(|at| at + 1 < text.len()) {
        out.extend(&text[..at]);
        out.push(match text[at + 1] {
            b'b' => 8,
            b'f' => 12,
            b'n' => b'\n',
            b'r' => b'\r',
            b't' => b'\t',
            b'v' => 11,
            other => other,
        });
        text = &text[at + 2..];
    }
    out.extend(text);
    out
}
