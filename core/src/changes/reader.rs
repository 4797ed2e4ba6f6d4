//! Reads a surveyed batch's rows, in the order of its files and on all cores.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, StringArray};
use arrow::datatypes::Decimal128Type;

use super::binding::Target;
use super::columns::Columns;
use super::decode::{Decoded, Decoder, Wanted};
use super::presumed::RestPass;
use super::surveyed::{Segment, SurveyedFile};
use crate::config::Definition;
use crate::datafile::KeyRange;
use crate::formats::lanes::{LANE_BYTES, in_parallel, lanes};
use crate::formats::segment::Segments;
use crate::formats::{RowBatch, Span, Values};
use crate::host::Host;
use crate::schema::{Column, Type, cast};
use crate::{Error, Result};

/// Hands these columns of the stored rows to a sink. It may leave out the files whose range of keys
/// the test rejects.
pub type StoredRows<'a> = &'a dyn Fn(
    &[Column],
    &dyn Fn(&KeyRange) -> bool,
    &mut dyn FnMut(Vec<ArrayRef>) -> Result<()>,
) -> Result<()>;

/// A row's place in its batch. A row comes after a truncate that has the same place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct RowPlace {
    /// In the source's log, or 0 if the batch does not go by that.
    pub position: i128,
    pub file: usize,
    pub row: u64,
}

impl RowPlace {
    pub const FIRST: Self = Self { position: i128::MIN, file: 0, row: 0 };
    pub const END: Self = Self { position: i128::MAX, file: 0, row: 0 };
}

pub(super) struct Input {
    pub surveyed: SurveyedFile,
    /// Its position among the batch's files.
    pub number: usize,
    /// Whether its refusals must leave out their values.
    pub is_encrypted: bool,
    pub is_full_load: bool,
    /// Whether its `order_by` values are replaced by a time before every change.
    pub ranks_first: bool,
}

/// What to read.
#[derive(Clone, Debug)]
pub(super) struct Selection {
    pub wanted: Wanted,
    pub places: Range<RowPlace>,
    pub with_positions: bool,
    /// Only the file with this number.
    pub file: Option<usize>,
    /// Leaves out the rows that the survey has not seen.
    pub only_surveyed: bool,
}

impl Selection {
    pub fn all(wanted: Wanted) -> Self {
        Self {
            wanted,
            places: RowPlace::FIRST..RowPlace::END,
            with_positions: false,
            file: None,
            only_surveyed: false,
        }
    }
}

/// Rows of one file.
pub(super) struct Chunk {
    pub file: usize,
    /// Each row's position in the file, from 0.
    pub rows: Vec<u64>,
    pub decoded: Decoded,
}

pub(super) type Sink<'a> = &'a mut dyn FnMut(Chunk) -> Result<ControlFlow<()>>;

pub(super) struct Reader {
    pub inputs: Vec<Input>,
    pub columns: Columns,
    /// The stored table, with the columns and types that the batch needs.
    pub definition: Definition,
    /// Whether rows go by their positions in the source's log.
    pub follows_positions: bool,
}

impl Reader {
    /// Hands rows to `sink`, on the calling thread, until it says to stop. No chunk is empty.
    pub fn read(&self, host: &Host, selection: &Selection, sink: Sink) -> Result<()> {
        if selection.places.is_empty() {
            return Ok(());
        }
        let read_all = |sink: Sink| {
            for input in
                self.inputs.iter().filter(|it| selection.file.is_none_or(|file| file == it.number))
            {
                let flow = self.read_file(host, input, selection, sink);
                let is_its_own = |error: &Error| {
                    input.is_encrypted && error.file() == Some(&input.surveyed.rows.file().name)
                };
                if flow
                    .map_err(|error| if is_its_own(&error) { error.redacted() } else { error })?
                    .is_break()
                {
                    break;
                }
            }
            Ok(())
        };
        host.pipeline(2 * lanes(host), read_all, sink)
    }

    fn read_file(
        &self,
        host: &Host,
        input: &Input,
        selection: &Selection,
        sink: Sink,
    ) -> Result<ControlFlow<()>> {
        let SurveyedFile { rows, bindings, segments, .. } = &input.surveyed;
        let decoder = Decoder::new(
            rows.file(),
            bindings,
            &self.columns,
            &self.definition.schema,
            selection.wanted,
        );
        let read = |segment: &Segment, sink: Sink| {
            self.read_segment(input, &decoder, selection, segment, sink)
        };
        let is_small = |segment: &Segment| {
            segment.size_bytes + segment.rows * 8 * bindings.count() as u64 <= LANE_BYTES as u64
        };
        let collect = |segment: &Segment| {
            let mut chunks = Vec::new();
            read(segment, &mut |chunk| {
                chunks.push(chunk);
                Ok(ControlFlow::Continue(()))
            })
            .map(|_| chunks)
        };
        for segments in segments.chunks(lanes(host)) {
            let is_parallel = segments.len() > 1 && segments.iter().all(is_small);
            for chunks in in_parallel(if is_parallel { segments } else { &[] }, collect) {
                for chunk in chunks? {
                    if sink(chunk)?.is_break() {
                        return Ok(ControlFlow::Break(()));
                    }
                }
            }
            for segment in segments.iter().filter(|_| !is_parallel) {
                if read(segment, sink)?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
        }
        if input.surveyed.rest.is_none() || selection.only_surveyed {
            return Ok(ControlFlow::Continue(()));
        }
        self.read_rest(host, input, &decoder.checking_values(), selection, sink)
    }

    /// A batch that presumes has no truncate and no bad row, so every row is selected.
    fn read_rest(
        &self,
        host: &Host,
        input: &Input,
        decoder: &Decoder,
        selection: &Selection,
        sink: Sink,
    ) -> Result<ControlFlow<()>> {
        let SurveyedFile { rows, end, row_count, .. } = &input.surveyed;
        let mut pass = RestPass {
            rows: &**rows,
            is_read: &|field| decoder.reads(field, selection.with_positions),
            decode: &|batch| self.decode(input, decoder, batch),
            counts_blank_rows: !self.columns.table.has_key(),
        };
        let mut segments = Segments::new(Span { from: *end, ..Span::WHOLE }, lanes(host));
        let mut numbers = *row_count..;
        while let Some((_, all)) = segments.next(&mut pass)? {
            for decoded in all {
                let rows = numbers.by_ref().take(decoded.changes.len()).collect();
                if sink(Chunk { file: input.number, rows, decoded })?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn decode(&self, input: &Input, decoder: &Decoder, batch: RowBatch) -> Result<Decoded> {
        let mut decoded = decoder.decode(batch)?;
        if let Some(order) = self.definition.order_position()?.filter(|_| input.ranks_first) {
            let (ty, rows) = (self.definition.schema.columns[order].ty, decoded.changes.len());
            decoded.changes.columns[order] = earliest_times(ty, rows)?;
        }
        Ok(decoded)
    }

    fn read_segment(
        &self,
        input: &Input,
        decoder: &Decoder,
        selection: &Selection,
        segment: &Segment,
        sink: Sink,
    ) -> Result<ControlFlow<()>> {
        let format = &input.surveyed.rows;
        let is_partial = selection.places != (RowPlace::FIRST..RowPlace::END);
        let with_positions = selection.with_positions || (is_partial && self.follows_positions);
        let (mut reader, mut next_row) = (format.read(segment.span)?, segment.first_row);
        while let Some(mut batch) = reader.next(&|field| decoder.reads(field, with_positions))? {
            let mut rows: Vec<_> = (next_row..next_row + batch.len() as u64).collect();
            next_row += batch.len() as u64;
            if is_partial || !input.surveyed.skipped.is_empty() {
                let keep = self.rows_to_keep(input, &batch, &rows, &selection.places);
                rows = keep.values().set_indices().map(|index| rows[index]).collect();
                batch = batch.filter(&keep)?;
            }
            if rows.is_empty() {
                continue;
            }
            let decoded = self.decode(input, decoder, batch)?;
            if sink(Chunk { file: input.number, rows, decoded })?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        if next_row != segment.first_row + segment.rows {
            return Err(format.file().changed());
        }
        Ok(ControlFlow::Continue(()))
    }

    fn rows_to_keep(
        &self,
        input: &Input,
        batch: &RowBatch,
        rows: &[u64],
        places: &Range<RowPlace>,
    ) -> BooleanArray {
        let SurveyedFile { bindings, skipped, .. } = &input.surveyed;
        let positions = batch.columns.iter().find_map(|column| {
            match (bindings.get(&column.field)?.target, &column.values) {
                (Target::Position, Values::Typed(array)) if self.follows_positions => {
                    array.as_primitive_opt::<Decimal128Type>()
                }
                _ => None,
            }
        });
        let keeps = |(index, row): (usize, &u64)| {
            let position = positions.map_or(0, |positions| positions.value(index));
            Some(
                skipped.binary_search(row).is_err()
                    && places.contains(&RowPlace { position, file: input.number, row: *row }),
            )
        };
        rows.iter().enumerate().map(keeps).collect()
    }
}

/// A time before every commit, `rows` times.
fn earliest_times(ty: Type, rows: usize) -> Result<ArrayRef> {
    let time = format!("1970-01-01 00:00:00.000000{}", if ty == Type::Instant { "Z" } else { "" });
    let times: ArrayRef = Arc::new(StringArray::new_repeated(time, rows));
    cast(&times, ty).map_err(|_| Error::failed(format!("a column of type {ty} holds no time")))
}
