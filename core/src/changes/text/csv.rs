//! Splits CSV into cells. Unlike the usual readers, it tells `""` from an empty cell, and a file
//! that is cut off inside a quote from a whole one.

use std::path::Path;

use memchr::{memchr2, memchr3};

use super::layout::Layout;
use super::segment::{Cursor, Span};
use super::window::{Window, equal, line_breaks, places};
use crate::Result;
use crate::changes::file::{ChangeFile, Fault, MAX_COLUMNS};
use crate::changes::row::{Cell, Kind, Row};

/// The characters that have a meaning.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::changes) struct Syntax {
    pub delimiter: u8,
    pub quote: Option<u8>,
    /// Inside quotes, makes a quote or itself plain. So does a second quote.
    pub escape: Option<u8>,
    /// An empty cell is like `""`, since the producer has a marker for NULL.
    pub empty_is_text: bool,
    /// A space after a delimiter is part of it.
    pub spaced: bool,
}

/// Gives every record, blank or not, and knows of no header.
pub(super) struct Tokenizer<'a> {
    window: Window<'a>,
    syntax: Syntax,
    cells: Vec<Cell>,
    decoded: Vec<u8>,
    record: Record,
    line: u64,
}

#[derive(Clone, Copy, Default)]
struct Record {
    text_bytes: usize,
    /// With its line break.
    total_bytes: usize,
    lines: u64,
    stray_quote: bool,
    /// Whether some delimiter was taken with a space, and some had neither that nor a quote after it.
    spaced: bool,
    bare: bool,
}

impl<'a> Tokenizer<'a> {
    pub fn open(file: &'a ChangeFile, path: &Path, syntax: Syntax, span: Span) -> Result<Self> {
        let window = Window::open(file, path, span)?;
        let record = Record::default();
        Ok(Self { window, syntax, cells: Vec::new(), decoded: Vec::new(), record, line: 0 })
    }

    /// Moves to the next record, if there is one.
    pub fn advance(&mut self) -> Result<bool> {
        loop {
            if self.window.ended && self.window.rest().is_empty() {
                return Ok(false);
            }
            if let Some(record) = self.split() {
                if self.cells.len() > MAX_COLUMNS {
                    let cause = format!("the row has more than the limit of {MAX_COLUMNS} columns");
                    return Err(self.window.refuse(cause));
                }
                (self.record, self.line) = (record, self.window.line);
                self.window.advance(record.total_bytes, record.lines);
                return Ok(true);
            }
            if self.window.ended {
                return Err(self.window.refuse("a quote is never closed: the file is cut off"));
            }
            self.window.grow()?;
        }
    }

    /// Under a spaced syntax: whether the record's delimiters have that space, if any shows it.
    pub fn is_spaced(&self) -> Option<bool> {
        (self.record.spaced || self.record.bare).then_some(!self.record.bare)
    }

    #[inline]
    pub fn row(&self) -> Row<'_> {
        let cause =
            "a quoted cell has text after its closing quote; write a quote inside it as \"\"";
        Row {
            line: self.line,
            raw: &self.window.passed(self.record.total_bytes)[..self.record.text_bytes],
            decoded: &self.decoded,
            names: &[],
            cells: &self.cells,
            fault: self.record.stray_quote.then(|| Fault::new(cause)),
            position: 0,
        }
    }

    /// `None` if the record goes on past the window.
    fn split(&mut self) -> Option<Record> {
        let (text, ended) = (self.window.rest(), self.window.ended);
        let Syntax { delimiter, quote, escape, empty_is_text, spaced } = self.syntax;
        let empty = if empty_is_text { Kind::CsvEmpty } else { Kind::Null };
        self.cells.clear();
        self.decoded.clear();
        let mut record = Record { lines: 1, ..Record::default() };
        let mut at =
            if spaced { 0 } else { split_plain(text, self.syntax, empty, &mut self.cells) };
        loop {
            let field = self.cells.len();
            let quoted = match text.get(at) {
                Some(&mark) if Some(mark) == quote => Some(unquote(
                    text,
                    &mut at,
                    field,
                    [mark, escape.unwrap_or(mark)],
                    &mut self.decoded,
                )?),
                _ => None,
            };
            let end = match cell_length(&text[at..], delimiter) {
                Some(length) => at + length,
                None if ended => text.len(),
                None => return None,
            };
            let cell = quoted.inspect(|cell| {
                record.stray_quote |= text[at..end].iter().any(|byte| *byte != b' ');
                let source = if cell.decoded { &self.decoded } else { text };
                record.lines += line_breaks(&source[cell.span.clone()]);
            });
            let kind = if at == end { empty } else { Kind::Csv };
            self.cells.push(cell.unwrap_or(Cell { field, kind, span: at..end, decoded: false }));
            let break_bytes = match text[end..] {
                [byte, ..] if byte == delimiter && field < MAX_COLUMNS => {
                    let next = text.get(end + 1).copied();
                    let space = spaced && next == Some(b' ');
                    record.spaced |= space;
                    record.bare |= !space && next != quote;
                    at = end + 1 + usize::from(space);
                    continue;
                }
                [b'\r'] if !ended => return None,
                [b'\r', b'\n', ..] => 2,
                [] => 0,
                _ => 1,
            };
            return Some(Record { text_bytes: end, total_bytes: end + break_bytes, ..record });
        }
    }
}

/// A short cut: takes the cells that a delimiter ends before the first quote or line break, and gives
/// the start of the next. It may stop sooner.
fn split_plain(text: &[u8], syntax: Syntax, empty: Kind, cells: &mut Vec<Cell>) -> usize {
    let stop = memchr3(syntax.quote.unwrap_or(b'\n'), b'\n', b'\r', text).unwrap_or(0);
    let mut at = 0;
    for (index, bytes) in text.as_chunks().0.iter().take(stop.div_ceil(64)).enumerate() {
        let mut delimiters = places(bytes, syntax.delimiter);
        while delimiters != 0 {
            let (field, end) = (cells.len(), index * 64 + delimiters.trailing_zeros() as usize);
            if end >= stop || field == MAX_COLUMNS {
                return at;
            }
            let kind = if at == end { empty } else { Kind::Csv };
            cells.push(Cell { field, kind, span: at..end, decoded: false });
            (at, delimiters) = (end + 1, delimiters & (delimiters - 1));
        }
    }
    at
}

/// Most cells end within eight bytes, too soon for a vector search to pay.
fn cell_length(text: &[u8], delimiter: u8) -> Option<usize> {
    let mut passed = 0;
    for word in text.as_chunks::<8>().0.iter().take(2) {
        let word = u64::from_le_bytes(*word);
        let found = equal(word, delimiter) | equal(word, b'\n') | equal(word, b'\r');
        if found != 0 {
            return Some(passed + found.trailing_zeros() as usize / 8);
        }
        passed += 8;
    }
    memchr3(delimiter, b'\n', b'\r', &text[passed..]).map(|length| passed + length)
}

/// Reads the quoted cell that starts at `at`, and moves past its closing quote.
fn unquote(
    text: &[u8],
    at: &mut usize,
    field: usize,
    [quote, escape]: [u8; 2],
    decoded: &mut Vec<u8>,
) -> Option<Cell> {
    let (start, decoded_start) = (*at + 1, decoded.len());
    let (mut from, mut mark) = (start, start);
    loop {
        mark += memchr2(quote, escape, &text[mark..])?;
        if text.get(mark + 1).is_some_and(|next| *next == quote || *next == text[mark]) {
            decoded.extend_from_slice(&text[from..mark]);
            (from, mark) = (mark + 1, mark + 2);
            continue;
        } else if text[mark] != quote {
            mark += 1;
            continue;
        }
        *at = mark + 1;
        if from == start {
            let kind = if mark == start { Kind::CsvEmpty } else { Kind::Csv };
            return Some(Cell { field, kind, span: start..mark, decoded: false });
        }
        decoded.extend_from_slice(&text[from..mark]);
        let span = decoded_start..decoded.len();
        return Some(Cell { field, kind: Kind::Csv, span, decoded: true });
    }
}

/// Gives the rows under the header.
pub(in crate::changes) struct CsvRows<'a> {
    tokenizer: Tokenizer<'a>,
    layout: &'a Layout,
    first_width: Option<usize>,
    ended: bool,
    pub blank_rows: u64,
}

impl<'a> CsvRows<'a> {
    pub fn open(file: &'a ChangeFile, path: &Path, layout: &'a Layout, span: Span) -> Result<Self> {
        let mut tokenizer = Tokenizer::open(file, path, layout.syntax, span)?;
        for _ in 0..if span.from.offset == 0 { layout.leading_records } else { 0 } {
            tokenizer.advance()?;
        }
        let first_width = span.from.first_width;
        Ok(Self { tokenizer, layout, first_width, ended: false, blank_rows: 0 })
    }

    pub fn cursor(&self) -> Cursor {
        Cursor {
            first_width: self.first_width,
            ended: self.ended,
            ..self.tokenizer.window.cursor()
        }
    }

    pub fn next(&mut self) -> Result<Option<Row<'_>>> {
        let (names, header_width) = (&self.layout.names, self.layout.header_width);
        loop {
            if self.tokenizer.window.is_at_stop() {
                return Ok(None);
            } else if !self.tokenizer.advance()? {
                self.ended = true;
                return Ok(None);
            }
            let row = self.tokenizer.row();
            let spaces = row.cells.len() == 1 && names.len() > 1 && row.raw.trim_ascii().is_empty();
            if !spaces
                && !row.raw.is_empty()
                && row.cells.iter().any(|cell| cell.kind != Kind::Null)
            {
                break;
            }
            self.blank_rows += u64::from(row.cells.len() >= names.len());
        }
        let mut row = self.tokenizer.row();
        let width = row.cells.len();
        let (cells, extra) = row.cells.split_at(width.min(names.len()));
        // A stray delimiter inside a row also leaves an empty cell at the end if the last value is
        // NULL. So a delimiter that the header lacks may trail only if it trails on every row.
        let ragged = width < names.len()
            || extra.iter().any(|cell| !cell.span.is_empty())
            || *self.first_width.get_or_insert(width.max(header_width)) != width.max(header_width);
        if ragged && row.fault.is_none() {
            let expected = self.first_width.filter(|_| width == names.len()).unwrap_or(names.len());
            row.fault = Some(Fault::new(format!(
                "the row has {width} cells where {expected} are expected: the file is ragged or cut \
                 off; quote cells that hold {:?}, or set csv.delimiter",
                char::from(self.layout.syntax.delimiter)
            )));
        } else if names.len() > 1 && row.raw == self.layout.header {
            row.fault = Some(Fault::new("the header appears again; send joined files one by one"));
        }
        Ok(Some(Row { names, cells, ..row }))
    }
}
