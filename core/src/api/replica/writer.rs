//! Turns a source table's changes into typed change files.

use std::sync::Arc;
use std::thread::JoinHandle;

use arrow::array::{ArrayRef, RecordBatch, StringArray, TimestampMicrosecondArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use super::mapping::MappedColumn;
use super::staging::Staging;
use super::{Mapping, StagedFile};
use crate::config::Hasher;
use crate::error::{Doing, message};
use crate::formats::MAX_ROW_BYTES;
use crate::schema::{ArrayBuilder, Parser, TableName, Type, Value, shown};
use crate::sources::replica::{
    HASHED_PREFIX, OLD_KEY_PREFIX, OP_COLUMN, ROWS_SUFFIX, TIME_COLUMN, TRUNCATE_SUFFIX,
    TruncateFile, UNCHANGED_PREFIX,
};
use crate::{Error, ErrorKind, Result, format};

/// What a cell that is NULL or of fixed width may take in memory.
const CELL_BYTES: usize = 8;

/// Takes changes a row at a time, and a row cell by cell. A column is named by its position in the
/// source table. A cell that is not given is NULL, and one of a column that is not stored is dropped.
///
/// A value is spelled as in a CSV file, but that of a `binary` column is its bytes. After an error,
/// the writer is of no more use.
pub struct ChangeWriter {
    staging: Staging,
    table: TableName,
    hasher: Option<Hasher>,
    columns: Vec<Option<ColumnBuilder>>,
    are_deletes: Vec<bool>,
    times: Vec<i64>,
    text_bytes: usize,
    /// The file that is being encoded and staged, while the rows of the next one come in.
    in_flight: Option<JoinHandle<Result<StagedFile>>>,
    files: Vec<StagedFile>,
}

struct ColumnBuilder {
    name: String,
    ty: Type,
    is_hashed: bool,
    values: ArrayBuilder,
    old_keys: ArrayBuilder,
    unchanged: ArrayBuilder,
}

impl ChangeWriter {
    pub(super) fn new(
        staging: Staging,
        table: TableName,
        mapping: &Mapping,
        hasher: Option<Hasher>,
    ) -> Self {
        let builder = |MappedColumn { name, stored_type, is_hashed, .. }: &MappedColumn| {
            let (name, ty, is_hashed) = (name.clone(), (*stored_type)?, *is_hashed);
            let [values, old_keys, unchanged] = [ty, ty, Type::Boolean].map(ArrayBuilder::new);
            Some(ColumnBuilder { name, ty, is_hashed, values, old_keys, unchanged })
        };
        let columns = mapping.columns.iter().map(builder).collect();
        let (are_deletes, times, text_bytes, in_flight, files) = Default::default();
        Self { staging, table, hasher, columns, are_deletes, times, text_bytes, in_flight, files }
    }

    /// Begins a row that the source wrote at this time.
    pub fn upsert(&mut self, time_micros: i64) {
        self.are_deletes.push(false);
        self.times.push(time_micros);
    }

    /// Begins a delete, which needs only the cells of the key.
    pub fn delete(&mut self, time_micros: i64) {
        self.are_deletes.push(true);
        self.times.push(time_micros);
    }

    /// Refuses a value that the column's stored type cannot hold.
    #[inline]
    pub fn value(&mut self, column: usize, text: &[u8]) -> Result<()> {
        let Some(column) = &mut self.columns[column] else { return Ok(()) };
        self.text_bytes += text.len();
        column.values.set(self.times.len() - 1, column.parse(&self.table, text)?);
        Ok(())
    }

    /// Says what a column of the key held before. A row that moves gives all of its key.
    pub fn old_key(&mut self, column: usize, text: &[u8]) -> Result<()> {
        let Some(column) = &mut self.columns[column] else { return Ok(()) };
        self.text_bytes += text.len();
        column.old_keys.set(self.times.len() - 1, column.parse(&self.table, text)?);
        Ok(())
    }

    /// Has the cell keep its stored value.
    pub fn unchanged(&mut self, column: usize) {
        if let Some(column) = &mut self.columns[column] {
            column.unchanged.set(self.times.len() - 1, Value::Boolean(true));
        }
    }

    /// Removes every row that came before.
    pub fn truncate(&mut self, time_micros: i64) -> Result<()> {
        self.flush()?;
        self.wait()?;
        let content = format::encode(&TruncateFile { time_micros })?.into();
        self.files.push(self.staging.stage(&self.table, TRUNCATE_SUFFIX, content)?);
        Ok(())
    }

    /// About what the rows since the last flush take in memory.
    pub fn size_bytes(&self) -> usize {
        self.text_bytes + self.times.len() * (self.columns.len() + 1) * CELL_BYTES
    }

    /// Makes a file of the rows so far. Call it between two rows.
    pub fn flush(&mut self) -> Result<()> {
        if self.times.is_empty() {
            return Ok(());
        }
        let batch = self.take_rows()?;
        self.wait()?;
        let (staging, table) = (self.staging.clone(), self.table.clone());
        let stage = move || staging.stage(&table, ROWS_SUFFIX, encode(&batch)?.into());
        self.in_flight = Some(std::thread::Builder::new().spawn(stage).doing("starting a thread")?);
        Ok(())
    }

    /// Waits until the rows of the last flush have left memory.
    pub fn wait(&mut self) -> Result<()> {
        let staged = self.in_flight.take().map(JoinHandle::join);
        let staged = staged.map(|it| it.unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        self.files.extend(staged.transpose()?);
        Ok(())
    }

    /// The files of all changes, in order.
    pub fn finish(mut self) -> Result<Vec<StagedFile>> {
        self.flush()?;
        self.wait()?;
        Ok(self.files)
    }

    /// A column with no value is left out.
    fn take_rows(&mut self) -> Result<RecordBatch> {
        let (are_deletes, times) =
            (std::mem::take(&mut self.are_deletes), std::mem::take(&mut self.times));
        let (rows, mut arrays) = (times.len(), Vec::<(String, ArrayRef)>::new());
        self.text_bytes = 0;
        for ColumnBuilder { name, ty, is_hashed, values, old_keys, unchanged } in
            self.columns.iter_mut().flatten()
        {
            let hasher = self.hasher.as_ref().filter(|_| *is_hashed);
            let prefix = if *is_hashed { HASHED_PREFIX } else { "" };
            let not_text =
                |_| Error::refused(format!("column {name:?} has text that is not UTF-8"));
            for (prefix, builder) in [(prefix, values), (OLD_KEY_PREFIX, old_keys)] {
                let array = match (builder.finish(rows).map_err(not_text)?, hasher) {
                    (array, _) if array.data_type().is_null() => continue,
                    (array, Some(hasher)) => hasher.hash_all(&array),
                    (array, _) if *ty == Type::Short => cast(&array, &DataType::Int16)?,
                    (array, _) => array,
                };
                arrays.push((format!("{prefix}{name}"), array));
            }
            let flags = Some(unchanged.finish(rows)?).filter(|flags| !flags.data_type().is_null());
            arrays.extend(flags.map(|flags| (format!("{UNCHANGED_PREFIX}{name}"), flags)));
        }
        if are_deletes.contains(&true) {
            let ops: StringArray = are_deletes.iter().map(|it| it.then_some("delete")).collect();
            arrays.push((OP_COLUMN.to_owned(), Arc::new(ops)));
        }
        let times = TimestampMicrosecondArray::from(times).with_data_type(Type::Instant.arrow());
        arrays.push((TIME_COLUMN.to_owned(), Arc::new(times)));
        Ok(RecordBatch::try_from_iter(arrays)?)
    }
}

impl ColumnBuilder {
    #[inline]
    fn parse<'t>(&self, table: &TableName, text: &'t [u8]) -> Result<Value<'t>> {
        let value = match self.ty {
            _ if text.len() > MAX_ROW_BYTES => None,
            // A database prints a float so that it reads back the same.
            Type::Float => {
                str::from_utf8(text).ok().and_then(|it| it.parse().ok()).map(Value::Float)
            }
            Type::Double => {
                str::from_utf8(text).ok().and_then(|it| it.parse().ok()).map(Value::Double)
            }
            ty => Parser { declared: true, exact: true, ..Parser::default() }.parse(text, ty),
        };
        value.ok_or_else(|| self.misfit(table, text))
    }

    #[cold]
    fn misfit(&self, table: &TableName, text: &[u8]) -> Error {
        let Self { name, ty, .. } = self;
        if text.len() > MAX_ROW_BYTES {
            let limit = MAX_ROW_BYTES >> 20;
            return Error::refused(format!(
                "column {name:?} has a value over the limit of {limit} MiB"
            ))
            .with_remedy("list it in exclude");
        }
        let cause =
            message!("{value} does not fit column {name:?}, of type {ty}", value = shown(text));
        Error::quoting(ErrorKind::Refused, cause)
            .with_remedy(format!("run `lakewright alter {table} --retype '{name}:string'`"))
    }
}

/// The file is read once, and whole, so it is written for speed.
fn encode(batch: &RecordBatch) -> Result<Vec<u8>> {
    const WRITING: &str = "writing a change file";
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::None);
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build()))
        .doing(WRITING)?;
    writer.write(batch).doing(WRITING)?;
    writer.into_inner().doing(WRITING)
}
