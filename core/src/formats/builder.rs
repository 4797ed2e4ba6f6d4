//! Builds batches of text, a row at a time.

use std::ops::Range;
use std::sync::Arc;

use super::batch::{BATCH_BYTES, BATCH_CELLS, BATCH_ROWS};
use super::{Column, Fault, Field, Kind, Places, RowBatch, TextBuilder, Values};

/// Its fields last from batch to batch, and a batch has a column for each that got a cell.
#[derive(Default)]
pub struct BatchBuilder {
    fields: Vec<Arc<Field>>,
    columns: Vec<TextBuilder>,
    used_columns: usize,
    lines: Vec<u64>,
    faults: Vec<(usize, Fault)>,
    texts: Option<TextBuilder>,
    size_bytes: usize,
}

impl BatchBuilder {
    pub fn new(keeps_text: bool) -> Self {
        Self { texts: keeps_text.then(TextBuilder::default), ..Self::default() }
    }

    pub fn fields(&self) -> &[Arc<Field>] {
        &self.fields
    }

    /// Gives the field's position.
    pub fn add_field(&mut self, field: Arc<Field>) -> usize {
        self.fields.push(field);
        self.columns.push(TextBuilder::default());
        self.fields.len() - 1
    }

    /// The field must have no cell in the batch so far.
    pub fn replace_field(&mut self, position: usize, field: Field) {
        self.fields[position] = Arc::new(field);
    }

    pub fn rows(&self) -> usize {
        self.lines.len()
    }

    /// Whether another row would make the batch too large.
    pub fn is_full(&self) -> bool {
        self.rows() >= BATCH_ROWS
            || self.size_bytes >= BATCH_BYTES
            || (self.rows() + 1) * self.used_columns > BATCH_CELLS
    }

    #[inline]
    pub fn begin_row(&mut self, line: u64, text: &[u8]) {
        self.lines.push(line);
        if let Some(texts) = &mut self.texts {
            texts.push(Kind::String, text);
            self.size_bytes += text.len();
        }
    }

    /// Gives the current row a cell. If it has one for this field, the row is malformed.
    #[inline]
    pub fn push(&mut self, field: usize, kind: Kind, text: &[u8]) {
        self.push_span(field, kind, text, 0..text.len());
    }

    /// As [`Self::push`], for `source[span]`. It is quicker if more text follows that.
    #[inline(always)]
    pub fn push_span(&mut self, field: usize, kind: Kind, source: &[u8], span: Range<usize>) {
        let (rows, row) = (self.columns[field].rows(), self.lines.len() - 1);
        if (rows != row || rows == 0) && !self.catch_up(field, row) {
            return;
        }
        self.size_bytes += span.end - span.start;
        self.columns[field].push_span(kind, source, span);
    }

    /// Gives a field absent cells up to `row`, unless it has a cell there already.
    #[inline(never)]
    fn catch_up(&mut self, field: usize, row: usize) -> bool {
        let column = &mut self.columns[field];
        self.used_columns += usize::from(column.rows() == 0);
        if column.rows() > row {
            self.fail_row(Fault::repeated_name(&self.fields[field].name));
            return false;
        }
        column.pad(row);
        true
    }

    /// Records the first thing that is wrong with the current row.
    #[cold]
    pub fn fail_row(&mut self, fault: Fault) {
        let row = self.lines.len() - 1;
        if self.faults.last().is_none_or(|(last, _)| *last != row) {
            self.faults.push((row, fault));
        }
    }

    /// Gives the rows so far, if there are any.
    pub fn finish(&mut self) -> Option<RowBatch> {
        let rows = Some(self.rows()).filter(|rows| *rows > 0)?;
        let used =
            self.fields.iter().zip(&mut self.columns).filter(|(_, column)| column.rows() > 0);
        let columns = used.map(|(field, column)| Column {
            field: field.clone(),
            values: Values::Text(column.finish(rows)),
        });
        let batch = RowBatch {
            places: Places { numbers: std::mem::take(&mut self.lines), are_rows: false },
            columns: columns.collect(),
            faults: std::mem::take(&mut self.faults),
            texts: self.texts.as_mut().map(|texts| texts.finish(rows)),
        };
        (self.used_columns, self.size_bytes) = (0, 0);
        Some(batch)
    }
}
