//! Reads the rows of a CSV file whose layout is known.

use std::sync::Arc;

use super::tokenizer::{Syntax, Tokenizer};
use crate::formats::window::{SEGMENT_BYTES, line_boundary};
use crate::formats::{
    BatchBuilder, BatchReader, Cursor, Fault, Field, Format, InputFile, Kind, Projection, RowBatch,
    Span,
};
use crate::{Error, Result};

pub struct CsvFile {
    pub(super) file: InputFile,
    pub(super) syntax: Syntax,
    pub(super) fields: Vec<Arc<Field>>,
    /// The records above the first row: `sep=`, titles and the header.
    pub(super) leading_records: usize,
    /// The header's text, which no row may repeat.
    pub(super) header: Vec<u8>,
    /// Counts the unnamed cells at the header's end too.
    pub(super) header_width: usize,
    /// Rows may lack their last cells, as long as none has fewer than the first.
    pub(super) allows_short_rows: bool,
    /// What was passed over to find the rows.
    pub warnings: Vec<String>,
}

impl CsvFile {
    pub fn delimiter(&self) -> u8 {
        self.syntax.delimiter
    }
}

impl Format for CsvFile {
    fn file(&self) -> &InputFile {
        &self.file
    }

    fn header(&self) -> Option<&[Arc<Field>]> {
        Some(&self.fields)
    }

    fn read(&self, span: Span) -> Result<Box<dyn BatchReader + '_>> {
        let mut tokenizer = Tokenizer::open(&self.file, self.syntax, span)?;
        for _ in 0..if span.from.offset == 0 { self.leading_records } else { 0 } {
            tokenizer.advance()?;
        }
        let mut builder = BatchBuilder::new(self.file.keeps_text);
        self.fields.iter().for_each(|field| _ = builder.add_field(field.clone()));
        let first_width = span.from.first_width;
        Ok(Box::new(Reader {
            csv: self,
            tokenizer,
            builder,
            first_width,
            ended: false,
            blank_rows: 0,
            failure: None,
        }))
    }

    fn next_boundary(&self, offset: u64) -> Result<u64> {
        line_boundary(&self.file, offset + SEGMENT_BYTES)
    }

    fn is_divisible(&self) -> bool {
        true
    }

    fn end_offset(&self) -> Result<Option<u64>> {
        Ok(Some(self.file.open()?.size_bytes()))
    }
}

struct Reader<'a> {
    csv: &'a CsvFile,
    tokenizer: Tokenizer<'a>,
    builder: BatchBuilder,
    first_width: Option<usize>,
    ended: bool,
    blank_rows: u64,
    /// What ended the reading. The rows before it are given first, since they may have faults too.
    failure: Option<Error>,
}

impl BatchReader for Reader<'_> {
    fn next(&mut self, wanted: Projection) -> Result<Option<RowBatch>> {
        let wanted: Vec<_> = self.csv.fields.iter().map(|field| wanted(field)).collect();
        while self.failure.is_none()
            && !self.builder.is_full()
            && !self.ended
            && !self.tokenizer.window.is_at_stop()
        {
            match self.tokenizer.advance() {
                Ok(true) => self.add_row(&wanted),
                Ok(false) => self.ended = true,
                Err(error) => self.failure = Some(error),
            }
        }
        self.builder.finish().map(Ok).or_else(|| self.failure.take().map(Err)).transpose()
    }

    fn cursor(&self) -> Cursor {
        Cursor {
            first_width: self.first_width,
            ended: self.ended,
            ..self.tokenizer.window.cursor()
        }
    }

    fn blank_rows(&self) -> u64 {
        self.blank_rows
    }
}

impl Reader<'_> {
    #[inline]
    fn add_row(&mut self, wanted: &[bool]) {
        let (text, cells) = (self.tokenizer.text(), self.tokenizer.cells());
        let is_spaces = cells.len() == 1 && wanted.len() > 1 && text.trim_ascii().is_empty();
        if is_spaces || text.is_empty() || cells.clone().all(|(kind, _)| kind == Kind::Null) {
            self.blank_rows += u64::from(cells.len() >= wanted.len());
            return;
        }
        self.builder.begin_row(self.tokenizer.line, text);
        let fault = self.csv.check_row(&self.tokenizer, &mut self.first_width);
        if let Some(fault) = self.tokenizer.fault().or(fault) {
            return self.builder.fail_row(fault);
        }
        for (field, ((kind, source, span), wanted)) in
            self.tokenizer.spans().zip(wanted).enumerate()
        {
            if *wanted {
                self.builder.push_span(field, kind, source, span);
            }
        }
    }
}

impl CsvFile {
    #[inline]
    fn check_row(&self, row: &Tokenizer, first_width: &mut Option<usize>) -> Option<Fault> {
        let (width, named) = (row.cells().len(), self.fields.len());
        let is_short = width < named && !self.allows_short_rows;
        let has_extra = width > named && row.cells().skip(named).any(|(_, text)| !text.is_empty());
        // A stray delimiter inside a row also leaves an empty cell at the end if the last value is
        // NULL. So a delimiter that the header lacks may trail only if it trails on every row.
        let padded = width.max(self.header_width);
        let is_even = |first: usize| first == padded || (first < padded && padded <= named);
        if is_short || has_extra || !is_even(*first_width.get_or_insert(padded)) {
            let expected = first_width.filter(|_| width <= named && !is_short).unwrap_or(named);
            let delimiter = char::from(self.syntax.delimiter);
            let fault = Fault::new(format!(
                "the row has {width} cells where {expected} are expected: the file is ragged or cut off"
            ));
            return Some(fault.with_remedy(format!(
                "quote cells that hold {delimiter:?}, or set csv.delimiter"
            )));
        }
        (named > 1 && row.text() == self.header).then(|| {
            Fault::new("the header appears again").with_remedy("send joined files one by one")
        })
    }
}
