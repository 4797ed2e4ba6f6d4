//! A view onto a text file that grows to hold the current row.

use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};

use encoding_rs::Encoding;

use super::input::MAX_ROW_BYTES;
use super::{Cursor, Fault, Handle, InputFile, Line, Span};
use crate::{Error, Result};

/// About how much of a text file one thread reads at a time.
pub(super) const SEGMENT_BYTES: u64 = 2 << 20;
const BLOCK_BYTES: usize = 256 << 10;
/// From a wrong start, the rest of the file may seem to be one row.
const MAX_GUESSED_ROW_BYTES: usize = 4 << 20;

pub(super) struct Window<'a> {
    pub file: &'a InputFile,
    input: Handle,
    bytes: Vec<u8>,
    start: usize,
    /// The offset in the file of the first of `bytes`.
    base: u64,
    span: Span,
    /// Whether [`Self::rest`] reaches the end of the file.
    pub ended: bool,
    /// The line on which [`Self::rest`] starts.
    pub line: u64,
}

impl<'a> Window<'a> {
    pub fn open(file: &'a InputFile, span: Span) -> Result<Self> {
        let Cursor { offset: base, line, .. } = span.from;
        let mut input = file.open()?;
        input.seek(SeekFrom::Start(base)).map_err(|cause| file.unreadable(cause))?;
        let mut window =
            Self { file, input, bytes: Vec::new(), start: 0, base, span, ended: false, line };
        window.grow()?;
        if base == 0 && window.rest().starts_with("\u{feff}".as_bytes()) {
            window.start = 3;
        }
        Ok(window)
    }

    pub fn cursor(&self) -> Cursor {
        Cursor { offset: self.base + self.start as u64, line: self.line, ..self.span.from }
    }

    /// Whether what starts here belongs to a later span.
    pub fn is_at_stop(&self) -> bool {
        self.base + self.start as u64 >= self.span.stop
    }

    pub fn rest(&self) -> &[u8] {
        &self.bytes[self.start..]
    }

    /// The `count` bytes before [`Self::rest`]. They last until the window grows.
    pub fn passed(&self, count: usize) -> &[u8] {
        &self.bytes[self.start - count..self.start]
    }

    /// The same bytes, and all that is in view after them.
    pub fn since(&self, count: usize) -> &[u8] {
        &self.bytes[self.start - count..]
    }

    pub fn advance(&mut self, count: usize, lines: u64) {
        self.start += count;
        self.line += lines;
    }

    /// At least doubles what is in view, so that parsing a long row again stays linear.
    pub fn grow(&mut self) -> Result<()> {
        self.base += self.start as u64;
        self.bytes.drain(..std::mem::take(&mut self.start));
        if self.bytes.len() > if self.span.guessed { MAX_GUESSED_ROW_BYTES } else { MAX_ROW_BYTES }
        {
            let remedy = "look for a quote that is never closed";
            return Err(self.refuse(Fault::too_long().with_remedy(remedy)));
        }
        let room = MAX_ROW_BYTES - self.bytes.len();
        let wanted = self.bytes.len().min(room) + BLOCK_BYTES;
        self.bytes.reserve_exact(wanted);
        let read = (&mut self.input).take(wanted as u64).read_to_end(&mut self.bytes);
        self.ended = read.map_err(|cause| self.file.unreadable(cause))? < wanted;
        Ok(())
    }

    /// Moves past white space, and gives the next byte.
    #[inline]
    pub fn peek(&mut self) -> Result<Option<u8>> {
        match *self.rest() {
            [next @ b'!'..=u8::MAX, ..] => Ok(Some(next)),
            [b'\n', next @ b'!'..=u8::MAX, ..] => {
                self.advance(1, 1);
                Ok(Some(next))
            }
            _ => self.pass_white_space(),
        }
    }

    fn pass_white_space(&mut self) -> Result<Option<u8>> {
        loop {
            let rest = self.rest();
            let blank = &rest[..rest.len() - rest.trim_ascii_start().len()];
            self.advance(blank.len(), line_breaks(blank));
            if !self.rest().is_empty() || self.ended {
                return Ok(self.rest().first().copied());
            }
            self.grow()?;
        }
    }

    pub fn refuse(&self, fault: Fault) -> Error {
        self.file.refuse_at(Line::Text(self.line), fault)
    }
}

/// The start of the first line after `offset`, or `u64::MAX` if the file ends before.
pub(super) fn line_boundary(file: &InputFile, offset: u64) -> Result<u64> {
    let mut input = file.open()?;
    let length = input
        .seek(SeekFrom::Start(offset))
        .and_then(|_| BufReader::new(input.take(1 << 20)).skip_until(b'\n'));
    let length = length.map_err(|cause| file.unreadable(cause))?;
    Ok(if length == 0 { u64::MAX } else { offset + length as u64 })
}

/// What is wrong with a row whose bytes are not UTF-8.
pub(super) fn check_utf8(row: &[u8]) -> Option<Fault> {
    (Encoding::utf8_valid_up_to(row) < row.len()).then(|| {
        Fault::new("the file is UTF-8 elsewhere, but not here")
            .with_remedy("mend it, or set csv.encoding")
    })
}

pub(super) fn line_breaks(text: &[u8]) -> u64 {
    // Most rows have none, and finding that out is quicker than counting.
    let first = memchr::memchr(b'\n', text).unwrap_or(text.len());
    memchr::memchr_iter(b'\n', &text[first..]).count() as u64
}
