//! Splits CSV into cells. Unlike the usual readers, it tells `""` from an empty cell, and a file
//! that is cut off inside a quote from a whole one.

use std::ops::Range;

use memchr::{memchr2, memchr3};

use crate::Result;
use crate::formats::marks::Marks;
use crate::formats::window::{Window, check_utf8, line_breaks};
use crate::formats::{Fault, InputFile, Kind, MAX_COLUMNS, Span};
use crate::schema::word::equal;

/// The characters that have a meaning.
#[derive(Clone, Copy, Debug, Default)]
pub struct Syntax {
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
    pub window: Window<'a>,
    syntax: Syntax,
    /// The delimiters, quotes and line breaks among the last `marked_bytes` in the window.
    marks: Marks,
    marked_bytes: usize,
    cells: Vec<Cell>,
    decoded: Vec<u8>,
    record: Record,
    /// The line on which the current record starts.
    pub line: u64,
}

struct Cell {
    kind: Kind,
    span: Range<usize>,
    /// Whether `span` is in the decoded text of the cells that had escapes, not in the record's own.
    decoded: bool,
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
    pub fn open(file: &'a InputFile, syntax: Syntax, span: Span) -> Result<Self> {
        let window = Window::open(file, span)?;
        let (marks, marked_bytes, cells, decoded, record, line) = Default::default();
        let mut tokenizer =
            Self { window, syntax, marks, marked_bytes, cells, decoded, record, line };
        tokenizer.mark();
        Ok(tokenizer)
    }

    fn mark(&mut self) {
        let Syntax { delimiter, quote, .. } = self.syntax;
        self.marks.find(self.window.rest(), [delimiter, quote.unwrap_or(b'\n'), b'\n', b'\r']);
        self.marked_bytes = self.window.rest().len();
    }

    /// Moves to the next record, if there is one.
    pub fn advance(&mut self) -> Result<bool> {
        loop {
            if self.window.ended && self.window.rest().is_empty() {
                return Ok(false);
            }
            if let Some(record) = self.split() {
                if self.cells.len() > MAX_COLUMNS {
                    return Err(self.window.refuse(Fault::too_many_columns()));
                }
                (self.record, self.line) = (record, self.window.line);
                self.window.advance(record.total_bytes, record.lines);
                return Ok(true);
            }
            if self.window.ended {
                return Err(self
                    .window
                    .refuse(Fault::new("a quote is never closed: the file is cut off")));
            }
            self.window.grow()?;
            self.mark();
        }
    }

    /// Under a spaced syntax: whether the record's delimiters have that space, if any shows it.
    pub fn is_spaced(&self) -> Option<bool> {
        (self.record.spaced || self.record.bare).then_some(!self.record.bare)
    }

    /// The current record, without its line break.
    #[inline]
    pub fn text(&self) -> &[u8] {
        &self.window.passed(self.record.total_bytes)[..self.record.text_bytes]
    }

    #[inline]
    pub fn cells(&self) -> impl ExactSizeIterator<Item = (Kind, &[u8])> + Clone {
        self.spans().map(|(kind, source, span)| (kind, &source[span]))
    }

    /// Each cell as a span of a longer text.
    #[inline]
    pub fn spans(&self) -> impl ExactSizeIterator<Item = (Kind, &[u8], Range<usize>)> + Clone {
        let text = self.window.since(self.record.total_bytes);
        let source = move |cell: &Cell| if cell.decoded { &self.decoded[..] } else { text };
        self.cells.iter().map(move |cell| (cell.kind, source(cell), cell.span.clone()))
    }

    /// Set if the record is malformed, but the next can still be found.
    #[inline]
    pub fn fault(&self) -> Option<Fault> {
        if !self.record.stray_quote {
            return check_utf8(self.text());
        }
        let remedy = "write a quote inside it as \"\", or set csv.escape or csv.quote";
        Some(Fault::new("a quoted cell has text after its closing quote").with_remedy(remedy))
    }

    /// `None` if the record goes on past the window.
    fn split(&mut self) -> Option<Record> {
        let (text, ended) = (self.window.rest(), self.window.ended);
        let Syntax { delimiter, quote, escape, empty_is_text, spaced } = self.syntax;
        let empty = if empty_is_text { Kind::CsvEmpty } else { Kind::Null };
        self.cells.clear();
        self.decoded.clear();
        let mut record = Record { lines: 1, ..Record::default() };
        let (origin, mut at) = (self.marked_bytes - text.len(), 0);
        let takes_marks = !spaced && Some(delimiter) != quote;
        loop {
            // The cells that a delimiter ends before the next quote or line break need no more.
            for end in self.marks.after(origin, at) {
                if text[end] != delimiter || !takes_marks || self.cells.len() == MAX_COLUMNS {
                    break;
                }
                let kind = if at == end { empty } else { Kind::Csv };
                self.cells.push(Cell { kind, span: at..end, decoded: false });
                at = end + 1;
            }
            let field = self.cells.len();
            let quoted = match text.get(at) {
                Some(&first) if Some(first) == quote => Some(unquote(
                    text,
                    &mut at,
                    [first, escape.unwrap_or(first)],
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
            self.cells.push(cell.unwrap_or(Cell { kind, span: at..end, decoded: false }));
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
    [quote, escape]: [u8; 2],
    decoded: &mut Vec<u8>,
) -> Option<Cell> {
    let (start, decoded_start) = (*at + 1, decoded.len());
    let (mut from, mut found) = (start, start);
    loop {
        found += memchr2(quote, escape, &text[found..])?;
        if text.get(found + 1).is_some_and(|next| *next == quote || *next == text[found]) {
            decoded.extend_from_slice(&text[from..found]);
            (from, found) = (found + 1, found + 2);
            continue;
        } else if text[found] != quote {
            found += 1;
            continue;
        }
        *at = found + 1;
        if from == start {
            let kind = if found == start { Kind::CsvEmpty } else { Kind::Csv };
            return Some(Cell { kind, span: start..found, decoded: false });
        }
        decoded.extend_from_slice(&text[from..found]);
        let span = decoded_start..decoded.len();
        return Some(Cell { kind: Kind::Csv, span, decoded: true });
    }
}
