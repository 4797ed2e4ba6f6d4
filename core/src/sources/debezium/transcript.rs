//! The rows of a file's events, in a scratch file of Arrow blocks.

use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, BooleanArray, Decimal128Array, Int64Array, UInt32Array, UInt64Array,
};
use arrow::datatypes::{Decimal128Type, Int64Type, UInt32Type, UInt64Type};
use bytes::Bytes;

use super::commit_time::CommitClock;
use super::failover::{Log, Placer};
use super::names::{PLACE_FIELD, POSITION_COLUMN, stores_positions};
use super::position::Stamp;
use crate::config::Settings;
use crate::error::Doing;
use crate::formats::{
    BatchReader, Column, Cursor, Fault, Field, Format, InputFile, Kind, Places, Projection,
    RowBatch, Span, TextArray, TextBuilder, Values,
};
use crate::sort::{decode_columns, encode_columns};
use crate::sources::{POSITION_TYPE, Reach, Truncate};
use crate::{Error, Result};

/// About how much one thread reads at a time.
const SEGMENT_BYTES: u64 = 2 << 20;

/// What some events come to.
pub(super) enum Entry {
    Rows(EncodedRows),
    Truncate(Stamp),
}

pub(super) struct EncodedRows {
    pub stamps: Vec<Stamp>,
    encoded_stamps: Bytes,
    cells: Bytes,
    fields: Vec<Arc<Field>>,
    faults: Vec<(usize, Fault)>,
}

/// Where a batch of rows lies in the file.
struct Block {
    stamps: Range<u64>,
    cells: Range<u64>,
    fields: Vec<Arc<Field>>,
    faults: Vec<(usize, Fault)>,
    /// What its lines are counted from.
    first_line: u64,
    /// The truncates that come just before it.
    truncates: Vec<Stamp>,
    /// As it is after those. It is set once all of the batch's events are known.
    placer: Option<Placer>,
    clock: CommitClock,
}

pub(super) struct Transcript {
    /// The file that has the events.
    file: InputFile,
    path: PathBuf,
    counts_rows: bool,
    blocks: Vec<Block>,
    /// Those after the last block.
    truncates: Vec<Stamp>,
    log: Arc<Log>,
    stores_positions: bool,
    /// The column that takes each event's time, if the table keeps history.
    time_column: Option<String>,
}

impl EncodedRows {
    /// There is a stamp for each row.
    pub fn new(batch: RowBatch, stamps: Vec<Stamp>) -> Result<Self> {
        let RowBatch { places, columns, faults, texts } = batch;
        let mut arrays: Vec<ArrayRef> = vec![Arc::new(UInt64Array::from(places.numbers))];
        let mut fields = Vec::new();
        for Column { field, values } in columns {
            if let Values::Text(text) = values {
                arrays.extend(text.into_arrays());
                fields.push(field);
            }
        }
        arrays.extend(texts.into_iter().flat_map(TextArray::into_arrays));
        let of_stamps: [ArrayRef; 4] = [
            Arc::new(stamps.iter().map(|it| it.position).collect::<Decimal128Array>()),
            Arc::new(stamps.iter().map(|it| it.time_ms).collect::<Int64Array>()),
            Arc::new(UInt32Array::from_iter_values(stamps.iter().map(|it| it.server))),
            Arc::new(stamps.iter().map(|it| Some(it.is_snapshot)).collect::<BooleanArray>()),
        ];
        let encode = |arrays: Vec<ArrayRef>| {
            encode_columns(arrays.into_iter().map(|it| (String::new(), it)), false)
        };
        Ok(Self {
            encoded_stamps: encode(of_stamps.into())?,
            cells: encode(arrays)?,
            stamps,
            fields,
            faults,
        })
    }
}

impl Transcript {
    pub fn new(file: InputFile, path: PathBuf, counts_rows: bool, settings: &Settings) -> Self {
        let stores_positions = stores_positions(settings);
        let time_column = settings.validity.as_ref().map(|validity| validity.from.clone());
        let (blocks, truncates, log) = Default::default();
        Self { file, path, counts_rows, blocks, truncates, log, stores_positions, time_column }
    }

    pub fn size_bytes(&self) -> u64 {
        self.blocks.last().map_or(0, |block| block.cells.end)
    }

    pub fn append(&mut self, entry: Entry, first_line: u64) -> Result<()> {
        let EncodedRows { encoded_stamps, cells, fields, faults, .. } = match entry {
            Entry::Rows(rows) => rows,
            Entry::Truncate(stamp) => {
                self.truncates.push(stamp);
                return Ok(());
            }
        };
        let output = File::options().create(true).append(true).open(&self.path);
        let written = output
            .and_then(|mut it| it.write_all(&encoded_stamps).and_then(|()| it.write_all(&cells)));
        written.doing("writing a scratch file")?;
        let stamps = self.size_bytes()..self.size_bytes() + encoded_stamps.len() as u64;
        let (cells, truncates) =
            (stamps.end..stamps.end + cells.len() as u64, std::mem::take(&mut self.truncates));
        self.blocks.push(Block {
            stamps,
            cells,
            fields,
            faults,
            first_line,
            truncates,
            placer: None,
            clock: CommitClock::default(),
        });
        Ok(())
    }

    /// Places its events after those of the files before it, and gives its truncates.
    pub fn place(
        &mut self,
        log: &Arc<Log>,
        placer: &mut Placer,
        clock: &mut CommitClock,
    ) -> Result<Vec<Truncate>> {
        let (mut truncates, mut rows_before) = (Vec::new(), 0);
        for index in 0..=self.blocks.len() {
            for stamp in self.blocks.get(index).map_or(&self.truncates, |block| &block.truncates) {
                let (position, stored) = placer.place(log, stamp);
                truncates.push(Truncate {
                    position,
                    rows_before,
                    reach: Reach::All { position: stored, micros: clock.micros(stamp) },
                });
            }
            let Some(block) = self.blocks.get_mut(index) else { break };
            (block.placer, block.clock) = (Some(*placer), *clock);
            for stamp in self.stamps(&self.blocks[index])? {
                placer.place(log, &stamp);
                clock.micros(&stamp);
                rows_before += 1;
            }
        }
        self.log = log.clone();
        Ok(truncates)
    }

    fn arrays(&self, range: &Range<u64>) -> Result<Vec<ArrayRef>> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        File::open(&self.path)
            .and_then(|it| it.read_exact_at(&mut bytes, range.start))
            .doing("reading a scratch file")?;
        Ok(decode_columns(bytes.into())?.into_parts().1)
    }

    fn stamps(&self, block: &Block) -> Result<Vec<Stamp>> {
        let [positions, times, servers, snapshots] = &self.arrays(&block.stamps)?[..] else {
            return Err(corrupt());
        };
        let (positions, times) =
            (positions.as_primitive::<Decimal128Type>(), times.as_primitive::<Int64Type>());
        let others = servers
            .as_primitive::<UInt32Type>()
            .values()
            .iter()
            .zip(snapshots.as_boolean().values());
        let stamp = |((position, time_ms), (server, is_snapshot)): (_, (&u32, _))| Stamp {
            position,
            progress: None,
            time_ms,
            server: *server,
            is_snapshot,
        };
        Ok(positions.iter().zip(times).zip(others).map(stamp).collect())
    }

    fn batch(&self, block: &Block, wanted: Projection) -> Result<RowBatch> {
        let arrays = self.arrays(&block.cells)?;
        let mut texts = arrays[1..]
            .chunks_exact(2)
            .map(|pair| TextArray::from_arrays(&pair[0], &pair[1]).ok_or_else(corrupt));
        let mut columns = Vec::new();
        for (field, text) in block.fields.iter().zip(&mut texts) {
            columns.push(Column { field: field.clone(), values: Values::Text(text?) });
        }
        if let Some(name) = &self.time_column {
            columns.push(block.clock.column(name, &self.stamps(block)?));
        }
        let place_field = Field::text(PLACE_FIELD);
        if self.stores_positions || wanted(&place_field) {
            let mut placer = block.placer.ok_or_else(corrupt)?;
            let (places, stored): (Vec<_>, Vec<_>) =
                self.stamps(block)?.iter().map(|it| placer.place(&self.log, it)).unzip();
            columns.extend(self.stores_positions.then(|| position_column(&stored)));
            let places = Decimal128Array::from(places).with_data_type(POSITION_TYPE.arrow());
            columns.push(Column {
                field: place_field.into(),
                values: Values::Typed(Arc::new(places)),
            });
        }
        let lines = arrays[0]
            .as_primitive::<UInt64Type>()
            .values()
            .iter()
            .map(|line| block.first_line + line);
        let places = Places { numbers: lines.collect(), are_rows: self.counts_rows };
        Ok(RowBatch {
            places,
            columns,
            faults: block.faults.clone(),
            texts: texts.next().transpose()?,
        })
    }

    fn block_at(&self, offset: u64) -> Option<&Block> {
        self.blocks.get(self.blocks.partition_point(|block| block.stamps.start < offset))
    }
}

fn position_column(positions: &[Option<i128>]) -> Column {
    let mut text = TextBuilder::default();
    for position in positions {
        match position {
            Some(position) => text.push(Kind::Described, position.to_string().as_bytes()),
            None => text.push(Kind::Null, &[]),
        }
    }
    let field = Field { described: Some(POSITION_TYPE), ..Field::text(POSITION_COLUMN) };
    Column { field: field.into(), values: Values::Text(text.finish(positions.len())) }
}

fn corrupt() -> Error {
    Error::failed("a scratch file is corrupt")
}

impl Format for Transcript {
    fn file(&self) -> &InputFile {
        &self.file
    }

    fn header(&self) -> Option<&[Arc<Field>]> {
        None
    }

    fn read(&self, span: Span) -> Result<Box<dyn BatchReader + '_>> {
        Ok(Box::new(Reader { transcript: self, cursor: span.from, stop: span.stop }))
    }

    fn next_boundary(&self, offset: u64) -> Result<u64> {
        Ok(self.block_at(offset + SEGMENT_BYTES).map_or(u64::MAX, |block| block.stamps.start))
    }

    fn is_divisible(&self) -> bool {
        true
    }

    fn end_offset(&self) -> Result<Option<u64>> {
        Ok(Some(self.size_bytes()))
    }
}

struct Reader<'a> {
    transcript: &'a Transcript,
    cursor: Cursor,
    stop: u64,
}

impl BatchReader for Reader<'_> {
    fn next(&mut self, wanted: Projection) -> Result<Option<RowBatch>> {
        let block = self
            .transcript
            .block_at(self.cursor.offset)
            .filter(|block| block.stamps.start < self.stop);
        let Some(block) = block else { return Ok(None) };
        self.cursor.offset = block.cells.end;
        self.transcript.batch(block, wanted).map(Some)
    }

    fn cursor(&self) -> Cursor {
        Cursor { ended: self.cursor.offset >= self.transcript.size_bytes(), ..self.cursor }
    }
}
