//! Finds each document of JSON Lines or of an array, and leaves the reading of it to the caller.

use memchr::memchr;

use super::records;
use super::scan::Stop;
use crate::Result;
use crate::formats::window::{Window, check_utf8, line_breaks};
use crate::formats::{Cursor, Fault, InputFile, Span};

pub struct Documents<'a> {
    window: Window<'a>,
    in_array: bool,
    /// The names that lead to the array in each document, if it lies inside one.
    path: &'a [String],
    is_first: bool,
    ended: bool,
}

pub struct Document<'a> {
    pub line: u64,
    pub text: &'a [u8],
    /// The same, with what follows it.
    pub source: &'a [u8],
    /// Set if it is malformed, but the next can still be found.
    pub fault: Option<Fault>,
}

impl<'a> Documents<'a> {
    pub(super) fn open(
        file: &'a InputFile,
        span: Span,
        in_array: bool,
        path: &'a [String],
    ) -> Result<Self> {
        let (mut window, is_first) = (Window::open(file, span)?, span.from.offset == 0);
        if !path.is_empty() && is_first {
            records::enter(&mut window, path)?;
        } else if in_array && is_first {
            window.peek()?;
            window.advance(1, 0);
        }
        Ok(Self { window, in_array, path, is_first, ended: false })
    }

    pub fn cursor(&self) -> Cursor {
        Cursor { ended: self.ended, ..self.window.cursor() }
    }

    /// `parse` reads the document at the start of a text, and gives its length.
    pub fn next(
        &mut self,
        mut parse: impl FnMut(&[u8]) -> Result<usize, Stop>,
    ) -> Result<Option<Document<'_>>> {
        if !self.in_array {
            self.window.peek()?;
        }
        if self.window.is_at_stop() && !self.is_first {
            return Ok(None);
        } else if !self.find_row()? {
            self.ended = true;
            return Ok(None);
        }
        self.is_first = false;
        let (length, fault) = loop {
            let (text, ended) = (self.window.rest(), self.window.ended);
            let fault = match parse(text) {
                Ok(length) => break (length, check_utf8(&text[..length])),
                Err(Stop::Incomplete) if !ended => {
                    self.window.grow()?;
                    continue;
                }
                Err(stop) => Fault::from(stop),
            };
            // Only where each row has a line of its own can the next row be found.
            match memchr(b'\n', text).or(ended.then_some(text.len())) {
                Some(end) if !self.in_array && text[..end].trim_ascii() != b"{" => {
                    break (end, Some(fault));
                }
                None if !self.in_array => self.window.grow()?,
                _ => return Err(self.window.refuse(fault)),
            }
        };
        let line = self.window.line;
        self.window.advance(length, line_breaks(&self.window.rest()[..length]));
        Ok(Some(Document {
            line,
            text: self.window.passed(length),
            source: self.window.since(length),
            fault,
        }))
    }

    /// Moves to the start of the next row, if there is one.
    fn find_row(&mut self) -> Result<bool> {
        let mut next = self.window.peek()?;
        if !self.in_array {
            return Ok(next.is_some());
        }
        // The pages of an API's answer may follow each other in one file.
        while next == Some(b']') && !self.path.is_empty() {
            self.window.advance(1, 0);
            records::leave(&mut self.window, self.path)?;
            if self.window.peek()?.is_none() {
                self.in_array = false;
                return Ok(false);
            }
            records::enter(&mut self.window, self.path)?;
            (next, self.is_first) = (self.window.peek()?, true);
        }
        match next {
            None => Err(self
                .window
                .refuse(Fault::new("the JSON array is never closed: the file is cut off"))),
            Some(b']') => {
                self.window.advance(1, 0);
                self.in_array = false;
                match self.window.peek()? {
                    None => Ok(false),
                    Some(_) => {
                        Err(self.window.refuse(Fault::new("there is text after the JSON array")))
                    }
                }
            }
            Some(_) if self.is_first => Ok(true),
            Some(b',') => {
                self.window.advance(1, 0);
                self.window.peek().map(|_| true)
            }
            Some(_) => Err(self.window.refuse(Fault::new("the JSON array lacks a comma"))),
        }
    }
}
