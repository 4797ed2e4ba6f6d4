//! Copies of a few bytes, for which a call to `memcpy` costs more than the copy.

use std::ops::Range;

/// The most that a copy writes past its end.
pub const SHORT_COPY_BYTES: usize = 64;

/// Appends `source[span]`. A short span is copied as a block of fixed size, and the excess cut off.
#[inline(always)]
pub fn extend_from_span(out: &mut Vec<u8>, source: &[u8], span: Range<usize>) {
    let length = span.end - span.start;
    match source[span.start..].first_chunk::<SHORT_COPY_BYTES>() {
        Some(block) if length <= SHORT_COPY_BYTES => {
            let end = out.len() + length;
            out.extend_from_slice(block);
            out.truncate(end);
        }
        _ => out.extend_from_slice(&source[span]),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_span_is_copied_exactly() {
        let source: Vec<u8> = (0..150).collect();
        for (start, end) in (0..=150).flat_map(|end| (0..=end).map(move |start| (start, end))) {
            let mut out = vec![7];
            super::extend_from_span(&mut out, &source, start..end);
            assert_eq!(out, [&[7], &source[start..end]].concat());
        }
    }
}
