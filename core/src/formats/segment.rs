//! Cuts a file into segments of whole rows, so that all cores can work on it.
//!
//! Only reading from the start can tell where a row begins, since a line break may lie inside a
//! value. So a segment's start is a guess, which counts only if the segment before it ends there.

use std::collections::VecDeque;

use super::lanes::in_parallel;
use super::{Cursor, Span};
use crate::Result;

/// A pass over a file, whose result is that of taking its segments one after the other.
pub trait Pass: Sync {
    type Segment: Send;

    /// Where the segment that starts at `offset` should stop.
    fn stop(&self, offset: u64) -> Result<u64>;

    /// Reads a segment ahead of its turn. Gives `None` if it has to wait for that.
    fn attempt(&self, span: Span) -> Option<(Cursor, Self::Segment)>;

    /// Reads a segment in its turn, after all those before it.
    fn take(&mut self, span: Span) -> Result<(Cursor, Self::Segment)>;
}

/// The segments of a span, in order, of which up to `lanes` are in work at once.
pub struct Segments<S> {
    /// The end of the segments that have been read.
    pub cursor: Cursor,
    stop: u64,
    lanes: usize,
    /// Whether the next segment is to be read in its turn.
    in_turn: bool,
    ready: VecDeque<(Span, S)>,
}

impl<S: Send> Segments<S> {
    pub fn new(Span { from: cursor, stop, .. }: Span, lanes: usize) -> Self {
        Self { cursor, stop, lanes, in_turn: true, ready: VecDeque::new() }
    }

    pub fn next(&mut self, pass: &mut impl Pass<Segment = S>) -> Result<Option<(Span, S)>> {
        while self.ready.is_empty() && !self.cursor.ended && self.cursor.offset < self.stop {
            if !self.in_turn {
                self.read_ahead(pass)?;
                continue;
            }
            let stop = pass.stop(self.cursor.offset)?.min(self.stop);
            let span = Span { from: self.cursor, stop, guessed: false };
            let (end, segment) = pass.take(span)?;
            self.ready.push_back((span, segment));
            (self.cursor, self.in_turn) = (end, self.lanes == 1);
        }
        Ok(self.ready.pop_front())
    }

    fn read_ahead(&mut self, pass: &impl Pass<Segment = S>) -> Result<()> {
        let (mut spans, mut offset) = (Vec::new(), self.cursor.offset);
        while spans.len() < self.lanes && offset < self.stop {
            let from = Cursor { offset, line: 0, ..self.cursor };
            offset = pass.stop(offset)?.min(self.stop);
            spans.push(Span { from, stop: offset, guessed: true });
        }
        let attempts = in_parallel(&spans, |span| pass.attempt(*span));
        for (span, attempt) in spans.into_iter().zip(attempts) {
            if span.from != (Cursor { line: 0, ..self.cursor }) {
                break;
            }
            let Some((end, segment)) = attempt else {
                self.in_turn = true;
                break;
            };
            self.ready.push_back((Span { from: self.cursor, guessed: false, ..span }, segment));
            self.cursor = Cursor { line: self.cursor.line + end.line, ..end };
        }
        Ok(())
    }
}
