//! Reads a Parquet file's row groups.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::new_empty_array;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Type as Physical;

use super::footer::{FORMAT, Key, load, metadata_value};
use super::int96;
use super::meaning::Meaning;
use super::row_size::{average_row_bytes, longest_list_bytes};
use crate::Result;
use crate::formats::batch::{BATCH_BYTES, BATCH_ROWS};
use crate::formats::input::MAX_ROW_BYTES;
use crate::formats::{
    BatchReader, Column, Cursor, Fault, Field, Format, InputFile, Line, Projection, RowBatch, Span,
    ValueType, Values,
};

/// The footer is read again for each pass, since a batch may have thousands of files.
pub struct ParquetFile {
    file: InputFile,
    key: Option<Key>,
    fields: Vec<Arc<Field>>,
    /// For each field, its columns in the file.
    leaves: Vec<Vec<usize>>,
    /// Whether each column is of INT96.
    int96: Vec<bool>,
    group_rows: Vec<u64>,
    avro_schema: Option<String>,
}

impl ParquetFile {
    pub fn open(file: InputFile, key: Option<Key>) -> Result<Self> {
        let input = file.open()?;
        let footer = file.guarded(FORMAT, || load(&input, key.as_ref()))?;
        let (metadata, schema) = (footer.metadata(), footer.parquet_schema());
        let mut leaves = vec![Vec::new(); schema.root_schema().get_fields().len()];
        for leaf in 0..schema.num_columns() {
            leaves[schema.get_column_root_idx(leaf)].push(leaf);
        }
        let counted: i128 = metadata.row_groups().iter().map(|it| i128::from(it.num_rows())).sum();
        let is_sound = counted == metadata.file_metadata().num_rows().into()
            && leaves.len() == footer.schema().fields().len();
        let group_rows = group_rows(&footer).filter(|_| is_sound);
        let group_rows =
            group_rows.ok_or_else(|| file.corrupt(FORMAT, "its footer contradicts itself"))?;
        let int96: Vec<_> =
            schema.columns().iter().map(|it| it.physical_type() == Physical::INT96).collect();
        let meaning = file.guarded(FORMAT, || Ok::<_, String>(Meaning::of(&footer)))?;
        let mut fields = Vec::new();
        for (index, (field, leaves)) in footer.schema().fields().iter().zip(&leaves).enumerate() {
            let (arrow, _) =
                file.guarded(FORMAT, || meaning.apply(index, &new_empty_array(field.data_type())))?;
            let lacks_zone =
                !field.data_type().is_nested() && leaves.iter().any(|leaf| int96[*leaf]);
            fields.push(Field {
                value_type: Some(ValueType { lacks_zone, ..ValueType::new(arrow) }),
                has_values: has_values(&footer, index, leaves),
                ..Field::text(field.name())
            });
        }
        let keys = ["parquet.avro.schema", "avro.schema"];
        let avro_schema =
            keys.iter().find_map(|key| metadata_value(metadata, key)).map(str::to_owned);
        Ok(Self {
            file,
            key,
            fields: Field::header(fields),
            leaves,
            int96,
            group_rows,
            avro_schema,
        })
    }

    fn groups_in(&self, span: Span) -> Range<usize> {
        let clamped = |offset: u64| offset.min(self.group_rows.len() as u64) as usize;
        clamped(span.from.offset)..clamped(span.stop.max(span.from.offset))
    }

    fn footer(&self) -> Result<ArrowReaderMetadata> {
        let input = self.file.open()?;
        let footer = self.file.guarded(FORMAT, || load(&input, self.key.as_ref()))?;
        let names = footer.schema().fields().iter().map(|field| field.name());
        let is_same = names.eq(self.fields.iter().map(|field| &field.name))
            && group_rows(&footer).as_ref() == Some(&self.group_rows);
        if is_same { Ok(footer) } else { Err(self.file.changed()) }
    }
}

fn group_rows(footer: &ArrowReaderMetadata) -> Option<Vec<u64>> {
    footer.metadata().row_groups().iter().map(|group| group.num_rows().try_into().ok()).collect()
}

/// Whether some cell of a field is not NULL, if the footer says.
fn has_values(footer: &ArrowReaderMetadata, index: usize, leaves: &[usize]) -> Option<bool> {
    let (field, groups) = (footer.schema().field(index), footer.metadata().row_groups());
    if field.data_type().is_null() || !field.is_nullable() {
        return Some(!field.is_nullable() && groups.iter().any(|group| group.num_rows() > 0));
    }
    let leaf = *leaves.first().filter(|_| !field.data_type().is_nested())?;
    for group in groups {
        let statistics = group.column(leaf).statistics()?;
        if statistics.null_count_opt()? < group.num_rows().unsigned_abs() {
            // Some writers give a count of 0 where they did not count.
            return statistics.min_bytes_opt().map(|_| true);
        }
    }
    Some(false)
}

impl Format for ParquetFile {
    fn file(&self) -> &InputFile {
        &self.file
    }

    fn header(&self) -> Option<&[Arc<Field>]> {
        Some(&self.fields)
    }

    fn read(&self, span: Span) -> Result<Box<dyn BatchReader + '_>> {
        let footer = self.footer()?;
        let (meaning, groups) = (Meaning::of(&footer), self.groups_in(span));
        Ok(Box::new(Reader {
            parquet: self,
            footer,
            meaning,
            next_row: 1 + self.group_rows[..groups.start].iter().sum::<u64>(),
            next_group: groups.start,
            end_group: groups.end,
            group: Group::default(),
        }))
    }

    fn row_count(&self, span: Span) -> Option<u64> {
        Some(self.group_rows[self.groups_in(span)].iter().sum())
    }

    /// Every value of an INT96 column is inspected before any row is read.
    fn end_offset(&self) -> Result<Option<u64>> {
        Ok((!self.int96.contains(&true)).then_some(self.group_rows.len() as u64))
    }

    /// Also refuses an INT96 that is out of range.
    fn cuts_times(&self, field: &Field) -> Result<bool> {
        let leaves = field.index.iter().flat_map(|index| &self.leaves[*index]);
        let mut have_nanos = false;
        for leaf in leaves.filter(|leaf| self.int96[**leaf]) {
            // The library decrypts only for its Arrow reader, which does not show the last digits.
            if self.key.is_some() {
                return Ok(true);
            }
            let (input, footer) = (self.file.open()?, self.footer()?);
            let values =
                self.file.guarded(FORMAT, || int96::inspect(input, footer.metadata(), *leaf))?;
            if let Some(row) = values.out_of_range {
                let fault =
                    Fault::new("the INT96 timestamp is out of range").in_column(&field.name);
                return Err(self.file.refuse_at(Line::Row(row), fault));
            }
            have_nanos |= values.have_nanos;
        }
        Ok(have_nanos)
    }

    fn avro_schema(&self) -> Option<&str> {
        self.avro_schema.as_deref()
    }
}

struct Reader<'a> {
    parquet: &'a ParquetFile,
    footer: ArrowReaderMetadata,
    meaning: Meaning,
    next_group: usize,
    end_group: usize,
    group: Group,
    next_row: u64,
}

/// The row group that is being read.
#[derive(Default)]
struct Group {
    fields: Vec<usize>,
    /// `None` if no field is wanted.
    reader: Option<ParquetRecordBatchReader>,
    rows_left: u64,
}

impl Reader<'_> {
    fn open_group(&self, index: usize, wanted: Projection) -> Result<Group> {
        let ParquetFile { file, fields: all, leaves, group_rows, key, .. } = self.parquet;
        let (group, rows) = (self.footer.metadata().row_group(index), group_rows[index]);
        let fields: Vec<_> =
            (0..all.len()).filter(|field| rows > 0 && wanted(&all[*field])).collect();
        let mut row_bytes = 0;
        for (field, leaf) in
            fields.iter().flat_map(|field| leaves[*field].iter().map(move |it| (field, it)))
        {
            let (chunk, mut longest) = (group.column(*leaf), 0);
            if key.is_none() && chunk.column_descr().max_rep_level() > 0 {
                let input = file.open()?;
                longest = file.guarded(FORMAT, || longest_list_bytes(input, chunk, rows))?;
            }
            let leaf_bytes = average_row_bytes(chunk, rows).max(longest);
            // The estimate includes the page's headers, and is checked exactly once it is decoded.
            if leaf_bytes > (MAX_ROW_BYTES + BATCH_BYTES) as u64 {
                return Err(file.refuse_for(Fault::too_long().in_column(&all[*field].name)));
            }
            row_bytes += leaf_bytes as usize;
        }
        let input = file.open()?;
        let build = || {
            let mask = ProjectionMask::roots(self.footer.parquet_schema(), fields.iter().copied());
            ParquetRecordBatchReaderBuilder::new_with_metadata(input, self.footer.clone())
                .with_projection(mask)
                .with_row_groups(vec![index])
                .with_batch_size((BATCH_BYTES / row_bytes.max(1)).clamp(1, BATCH_ROWS))
                .build()
        };
        let reader = (!fields.is_empty()).then(|| file.guarded(FORMAT, build)).transpose()?;
        Ok(Group { fields, reader, rows_left: rows })
    }
}

impl BatchReader for Reader<'_> {
    fn next(&mut self, wanted: Projection) -> Result<Option<RowBatch>> {
        let ParquetFile { file, fields, .. } = self.parquet;
        let (rows, arrays) = loop {
            let Group { reader, rows_left, .. } = &mut self.group;
            let batch = match reader {
                Some(reader) => file
                    .guarded(FORMAT, || reader.next().transpose())?
                    .map(|batch| (batch.num_rows(), batch.into_parts().1)),
                None => Some(((*rows_left).min(BATCH_ROWS as u64) as usize, Vec::new())),
            };
            match batch.filter(|(rows, _)| *rows > 0) {
                Some(batch) if batch.0 as u64 <= *rows_left => break batch,
                None if *rows_left == 0 && self.next_group == self.end_group => return Ok(None),
                None if *rows_left == 0 => self.group = self.open_group(self.next_group, wanted)?,
                _ => {
                    return Err(file.corrupt(
                        FORMAT,
                        "its pages and its footer differ in their count of rows",
                    ));
                }
            }
            self.next_group += 1;
        };
        let column = |(index, array): (&usize, _)| {
            let (_, array) = file.guarded(FORMAT, || self.meaning.apply(*index, &array))?;
            Ok(Column { field: fields[*index].clone(), values: Values::Typed(array) })
        };
        let columns = self.group.fields.iter().zip(arrays).map(column).collect::<Result<_>>()?;
        self.group.rows_left -= rows as u64;
        self.next_row += rows as u64;
        Ok(Some(RowBatch::typed(self.next_row - rows as u64, rows, columns)))
    }

    /// Rows have their numbers in the whole file, so no lines are counted.
    fn cursor(&self) -> Cursor {
        let ended = self.end_group == self.parquet.group_rows.len();
        Cursor { offset: self.end_group as u64, ended, ..Span::WHOLE.from }
    }
}
