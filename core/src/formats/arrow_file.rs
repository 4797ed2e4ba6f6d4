//! Arrow IPC, as a file or as a stream, and Arrow streams that are given in memory.

use std::fs::File;
use std::io::{BufReader, BufWriter, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchReader, new_empty_array};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{Schema, SchemaRef};
use arrow::error::ArrowError;
use arrow::ipc::reader::{FileReader, StreamReader};
use arrow::ipc::writer::StreamWriter;
use tempfile::TempDir;

use super::batch::{BATCH_BYTES, BATCH_ROWS};
use super::normalize::normalize;
use super::{
    BatchReader, Column, Field, Format, InputFile, Projection, RowBatch, Span, ValueType, Values,
};
use crate::error::Doing;
use crate::host::Host;
use crate::{Error, Result};

const FORMAT: &str = "Arrow";
const END_OF_STREAM: [u8; 8] = [0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0];

/// The rows of an Arrow stream, which a batch takes as it takes a change file.
///
/// They are kept in scratch space for as long as this value lives, since a batch reads its input
/// more than once. So a stream may be larger than memory.
#[derive(Clone, Debug)]
pub struct ArrowInput {
    name: String,
    folder: Arc<TempDir>,
    size_bytes: u64,
}

impl ArrowInput {
    /// Reads `stream` to its end. `name` stands for it in messages and in the table's history.
    pub fn spool(host: &Host, name: &str, stream: impl RecordBatchReader) -> Result<Self> {
        let broken = |cause| {
            Error::refused("the stream failed").with_private_source(cause).at(format!("{name:?}"))
        };
        Self::write(host, name, &stream.schema(), stream.map(|batch| batch.map_err(broken)))
    }

    /// For a reader that lays one column out in several ways, such as a constant as a run.
    pub(crate) fn spool_as(
        host: &Host,
        name: &str,
        schema: &SchemaRef,
        batches: impl Iterator<Item = Result<RecordBatch>>,
    ) -> Result<Self> {
        let (options, mut size_bytes) = (CastOptions { safe: false, ..CastOptions::default() }, 0);
        let laid_out = |batch: Result<RecordBatch>| {
            let batch = batch?;
            let arrays = batch.columns().iter().zip(schema.fields());
            let arrays =
                arrays.map(|(array, field)| cast_with_options(array, field.data_type(), &options));
            let batch = RecordBatch::try_new(schema.clone(), arrays.collect::<Result<_, _>>()?)?;
            size_bytes += sliced_bytes(&batch) as u64;
            if size_bytes > host.disk_bytes {
                let limit = bytesize::ByteSize(host.disk_bytes).display().si();
                return Err(Error::refused(format!(
                    "{name:?} is over the limit of {limit} of scratch disk"
                )));
            }
            Ok(batch)
        };
        Self::write(host, name, schema, batches.map(laid_out))
    }

    fn write(
        host: &Host,
        name: &str,
        schema: &Schema,
        batches: impl Iterator<Item = Result<RecordBatch>>,
    ) -> Result<Self> {
        let folder = Arc::new(host.scratch_folder()?);
        let input = Self { name: name.to_owned(), folder, size_bytes: 0 };
        let writing = || format!("writing {name:?} to {}", host.scratch.display());
        let file = File::create(input.path()).doing(writing())?;
        let mut writer = StreamWriter::try_new(BufWriter::new(file), schema).doing(writing())?;
        for batch in batches {
            writer.write(&batch?).doing(writing())?;
        }
        writer.finish().and_then(|()| writer.flush()).doing(writing())?;
        Ok(Self { size_bytes: input.path().metadata().doing(writing())?.len(), ..input })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it takes on the scratch disk.
    pub(crate) fn size_bytes(&self) -> u64 {
        self.size_bytes
    }

    pub(crate) fn path(&self) -> PathBuf {
        self.folder.path().join("stream")
    }
}

pub(super) struct ArrowFile {
    file: InputFile,
    is_stream: bool,
    fields: Vec<Arc<Field>>,
}

impl ArrowFile {
    pub fn open(file: InputFile, is_stream: bool) -> Result<Self> {
        // The library takes a stream that is cut off between two batches for a whole one.
        if is_stream && !ends_with(&file, &END_OF_STREAM)? {
            return Err(file.corrupt(FORMAT, "the stream has no end marker"));
        }
        let mut arrow = Self { file, is_stream, fields: Vec::new() };
        let schema = arrow.batches()?.schema();
        arrow.fields = fields(&arrow.file, FORMAT, &schema)?;
        Ok(arrow)
    }

    fn batches(&self) -> Result<Box<dyn RecordBatchReader>> {
        let input = BufReader::new(self.file.open()?);
        self.file.guarded(FORMAT, || {
            Ok::<Box<dyn RecordBatchReader>, ArrowError>(match self.is_stream {
                true => Box::new(StreamReader::try_new(input, None)?),
                false => Box::new(FileReader::try_new(input, None)?),
            })
        })
    }
}

impl Format for ArrowFile {
    fn file(&self) -> &InputFile {
        &self.file
    }

    fn header(&self) -> Option<&[Arc<Field>]> {
        Some(&self.fields)
    }

    fn read(&self, _: Span) -> Result<Box<dyn BatchReader + '_>> {
        Ok(Box::new(Reader::new(&self.file, FORMAT, &self.fields, self.batches()?)))
    }
}

fn sliced_bytes(batch: &RecordBatch) -> usize {
    batch.columns().iter().map(|it| it.to_data().get_slice_memory_size().unwrap_or(0)).sum()
}

pub(super) fn ends_with(file: &InputFile, end: &[u8]) -> Result<bool> {
    let (mut input, mut tail) = (file.open()?, Vec::new());
    let found =
        input.seek(SeekFrom::End(-(end.len() as i64))).and_then(|_| input.read_to_end(&mut tail));
    Ok(found.is_ok() && tail == end)
}

/// The fields that a [`Reader`] gives for batches of this schema.
pub(super) fn fields(file: &InputFile, format: &str, schema: &Schema) -> Result<Vec<Arc<Field>>> {
    let field = |field: &Arc<arrow::datatypes::Field>| {
        let (arrow, _) = file.guarded(format, || {
            normalize(field, &new_empty_array(field.data_type()), &|_, it| Ok(it))
        })?;
        Ok(Field { value_type: Some(ValueType::new(arrow)), ..Field::text(field.name()) })
    };
    schema.fields().iter().map(field).collect::<Result<Vec<_>>>().map(Field::header)
}

/// Gives a library's record batches, of any size, as batches of ours.
pub(super) struct Reader<'a, I> {
    file: &'a InputFile,
    format: &'static str,
    fields: &'a [Arc<Field>],
    batches: I,
    /// What is left of the library's batch, and how many of its rows make one of ours.
    rest: Option<(RecordBatch, usize)>,
    next_row: u64,
}

impl<'a, I> Reader<'a, I> {
    pub fn new(
        file: &'a InputFile,
        format: &'static str,
        fields: &'a [Arc<Field>],
        batches: I,
    ) -> Self {
        Self { file, format, fields, batches, rest: None, next_row: 1 }
    }
}

impl<I: Iterator<Item = Result<RecordBatch, ArrowError>>> BatchReader for Reader<'_, I> {
    fn next(&mut self, wanted: Projection) -> Result<Option<RowBatch>> {
        let (batch, most_rows) = loop {
            if let Some(rest) = self.rest.take().filter(|(batch, _)| batch.num_rows() > 0) {
                break rest;
            }
            let Some(batch) = self.file.guarded(self.format, || self.batches.next().transpose())?
            else {
                return Ok(None);
            };
            let row_bytes = sliced_bytes(&batch) / batch.num_rows().max(1);
            self.rest = Some((batch, (BATCH_BYTES / row_bytes.max(1)).clamp(1, BATCH_ROWS)));
        };
        let rows = batch.num_rows().min(most_rows);
        let mut columns = Vec::new();
        for ((field, arrow), array) in
            self.fields.iter().zip(batch.schema_ref().fields()).zip(batch.columns())
        {
            if wanted(field) {
                let plain = || normalize(arrow, &array.slice(0, rows), &|_, it| Ok(it));
                let (_, array) = self.file.guarded(self.format, plain)?;
                columns.push(Column { field: field.clone(), values: Values::Typed(array) });
            }
        }
        self.rest = Some((batch.slice(rows, batch.num_rows() - rows), most_rows));
        self.next_row += rows as u64;
        Ok(Some(RowBatch::typed(self.next_row - rows as u64, rows, columns)))
    }
}
