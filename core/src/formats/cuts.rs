//! Finds where a large file can be cut into parts that other steps read.

use std::io::Read;

use encoding_rs::UTF_8;

use super::window::line_boundary;
use super::{Cursor, Format, InputFile, Span, encoding};
use crate::Result;

/// How much text is read from a line on, to try whether a row starts there.
const TRIAL_BYTES: u64 = 32 << 10;
const MAX_TRIED_LINES: usize = 64;

/// The first rows, which show what the others are like.
pub fn first_span(format: &dyn Format) -> Span {
    Span { stop: if format.is_divisible() { TRIAL_BYTES } else { 1 }, ..Span::WHOLE }
}

/// Divides the file into about `count` spans. `sample` is where some of its first rows ended.
///
/// In text, a span's start is a guess, which holds only if the span before it turns out to end there.
pub fn cut(format: &dyn Format, sample: Cursor, count: u64) -> Result<Vec<Span>> {
    let (end, mut spans) = (format.end_offset()?.unwrap_or(0), vec![Span::WHOLE]);
    for number in 1..count {
        let near = Cursor { offset: end * number / count, line: 1, ended: false, ..sample };
        let offset =
            if format.is_divisible() { likely_row_start(format, near)? } else { near.offset };
        let last = spans.len() - 1;
        if spans[last].from.offset < offset && offset < end {
            spans[last].stop = offset;
            spans.push(Span { from: Cursor { offset, ..near }, ..Span::WHOLE });
        }
    }
    Ok(spans)
}

/// The next line from which rows read without a fault. One inside a quoted value seldom does.
fn likely_row_start(format: &dyn Format, near: Cursor) -> Result<u64> {
    let reads_well = |offset: u64| {
        let span =
            Span { from: Cursor { offset, ..near }, stop: offset + TRIAL_BYTES, guessed: true };
        let batch = format.read(span).and_then(|mut reader| reader.next(&|_| false));
        batch.is_ok_and(|batch| batch.is_none_or(|batch| batch.faults.is_empty()))
    };
    let first = line_boundary(format.file(), near.offset)?;
    let mut offset = first;
    for _ in 0..MAX_TRIED_LINES {
        if offset == u64::MAX || reads_well(offset) {
            return Ok(offset);
        }
        offset = line_boundary(format.file(), offset)?;
    }
    Ok(first)
}

/// Whether this span of a text file, taken by itself, would be read as UTF-8.
pub fn seems_to_be_utf8(file: &InputFile, span: Span) -> Result<bool> {
    let text = file.open()?.at(span.from.offset).take(span.stop.saturating_sub(span.from.offset));
    Ok(encoding::guess(text).map_err(|cause| file.unreadable(cause))? == UTF_8)
}
