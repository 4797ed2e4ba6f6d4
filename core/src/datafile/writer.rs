//! The one Parquet writer: rows in, data files of the target size out.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::DataType;

use super::{Cells, Chunk, DataFolder, MAX_GROUP_ROWS, Physical, Sink, Validity, Written};
use crate::host::Host;
use crate::schema::Schema;
use crate::{Error, Result};

/// The most that a row group's values take before encoding.
const GROUP_BYTES: usize = 32 << 20;
/// What a column chunk takes in memory while its file's footer is encoded or decoded.
const FOOTER_BYTES_PER_CHUNK: usize = 2400;
/// A footer may take a quarter of the memory, and this much however small that is.
const MIN_FOOTER_BYTES: usize = 16 << 20;

pub struct Writer<'a> {
    host: &'a Host,
    schema: &'a Schema,
    folder: &'a DataFolder,
    target_bytes: u64,
    group_bytes: usize,
    /// The next row group, by column.
    cells: Vec<Cells>,
    held_rows: usize,
    held_bytes: usize,
    sink: Option<Sink<'a>>,
    written: Written,
}

impl<'a> Writer<'a> {
    pub fn new(
        host: &'a Host,
        schema: &'a Schema,
        folder: &'a DataFolder,
        target_bytes: u64,
    ) -> Self {
        let group_bytes = GROUP_BYTES.min(host.memory_bytes / 8).min(target_bytes as usize).max(1);
        let stored = schema.columns.iter().filter(|column| Sink::stores(column));
        let cells = stored.map(|column| Cells::new(Physical::of(column.ty))).collect();
        let (held_rows, held_bytes, sink, written) = Default::default();
        Self {
            host,
            schema,
            folder,
            target_bytes,
            group_bytes,
            cells,
            held_rows,
            held_bytes,
            sink,
            written,
        }
    }

    pub fn group_bytes(&self) -> usize {
        self.group_bytes
    }

    /// Takes one array for each column of the schema. A `NullArray` serves for any type.
    pub fn write(&mut self, columns: &[ArrayRef]) -> Result<()> {
        let rows = columns.first().map_or(0, |column| column.len());
        let mut stored = Vec::with_capacity(self.cells.len());
        for (column, array) in self.schema.columns.iter().zip(columns) {
            if Sink::stores(column) {
                stored.push(array);
            } else if array.logical_null_count() != rows {
                return Err(Error::failed(format!(
                    "column {:?} has values but no type",
                    column.name
                )));
            }
        }
        if stored.is_empty() && rows > 0 {
            return Err(Error::refused("the rows have no value in any column"));
        }
        let size_bytes: usize = stored.iter().map(|array| size_as_cells(array)).sum();
        let row_bytes = size_bytes.div_ceil(rows.max(1)).max(1);
        let mut start = 0;
        while start < rows {
            let room = (self.group_bytes - self.held_bytes).div_ceil(row_bytes);
            let count = room.min(MAX_GROUP_ROWS - self.held_rows).min(rows - start);
            for (cells, array) in self.cells.iter_mut().zip(&stored) {
                cells.extend_from_arrow(&array.slice(start, count))?;
            }
            start += count;
            self.held_rows += count;
            self.held_bytes += count * row_bytes;
            if self.held_rows == MAX_GROUP_ROWS || self.held_bytes >= self.group_bytes {
                self.flush_group()?;
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Written> {
        self.flush_group()?;
        self.close_file()?;
        Ok(self.written)
    }

    /// Deletes the files that it has written. If that fails, they are orphans like any other.
    pub fn abandon(self) {
        let paths: Vec<_> =
            self.written.files.iter().map(|it| self.folder.path(&it.name)).collect();
        if !paths.is_empty() {
            _ = self.folder.storage.delete(&paths);
        }
    }

    fn flush_group(&mut self) -> Result<()> {
        if self.held_rows == 0 {
            return Ok(());
        }
        // The largest go first, so that no core is left alone with one at the end.
        let mut order: Vec<_> = self.cells.iter().enumerate().collect();
        order.sort_by_key(|(_, cells)| std::cmp::Reverse(cells.plain(0..cells.len()).len()));
        let mut chunks =
            self.host.map(order, |(position, cells)| Ok((position, Chunk::encode(cells)?)))?;
        chunks.sort_by_key(|(position, _)| *position);
        self.cells.iter_mut().for_each(Cells::clear);
        (self.held_rows, self.held_bytes) = (0, 0);

        let sink = match &mut self.sink {
            Some(sink) => sink,
            closed => closed.insert(Sink::new(self.host, self.schema, self.folder, None)?),
        };
        let before = sink.size_bytes();
        sink.push(chunks.into_iter().map(|(_, chunk)| chunk).collect())?;
        let footer_bytes = (sink.group_count() + 1) * self.cells.len() * FOOTER_BYTES_PER_CHUNK;
        let another_fits = 2 * sink.size_bytes() - before <= self.target_bytes
            && footer_bytes <= (self.host.memory_bytes / 4).max(MIN_FOOTER_BYTES);
        if another_fits { Ok(()) } else { self.close_file() }
    }

    fn close_file(&mut self) -> Result<()> {
        if let Some(sink) = self.sink.take() {
            self.written.add(sink.finish()?);
        }
        Ok(())
    }
}

/// What an array takes as [`Cells`], in which a NULL has no room of its own.
fn size_as_cells(array: &ArrayRef) -> usize {
    let size_bytes = size_in_memory(std::slice::from_ref(array));
    match array.logical_null_count() {
        0 => size_bytes,
        nulls => {
            let slot_bytes = match array.data_type() {
                DataType::Utf8 | DataType::Binary => size_of::<i32>(),
                other => other.primitive_width().unwrap_or(1),
            };
            size_bytes.saturating_sub(nulls * slot_bytes) + array.len() / Validity::ROWS_PER_BYTE
        }
    }
}

/// What the values of these arrays take, without the rest of any buffer that they are sliced from.
pub fn size_in_memory(columns: &[ArrayRef]) -> usize {
    let span = |ends: &[i32]| size_of_val(ends) + (ends[ends.len() - 1] - ends[0]) as usize;
    let size = |array: &ArrayRef| match array.data_type() {
        DataType::Null => 0,
        DataType::Utf8 => span(array.as_string::<i32>().value_offsets()),
        DataType::Binary => span(array.as_binary::<i32>().value_offsets()),
        other => other.primitive_width().unwrap_or(1) * array.len(),
    };
    columns.iter().map(size).sum()
}
