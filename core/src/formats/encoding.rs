//! Names a text file's character encoding. `encoding_rs_io` then turns it into UTF-8.

use std::io::{self, Read};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

const SAMPLE_BYTES: u64 = 256 << 10;

/// The encoding that the first bytes show: by a byte-order mark, or by the zeros of UTF-16.
pub(super) fn shown_by(head: &[u8]) -> Option<&'static Encoding> {
    match head {
        [1..=255, 0, 1..=255, 0, ..] if Encoding::for_bom(head).is_none() => Some(UTF_16LE),
        [0, 1..=255, 0, 1..=255, ..] => Some(UTF_16BE),
        _ => Encoding::for_bom(head).map(|(encoding, _)| encoding),
    }
}

/// Whether the first sample is all ASCII, and more may follow.
pub(super) fn starts_as_ascii(input: impl Read) -> io::Result<bool> {
    let mut sample = Vec::new();
    let count = input.take(SAMPLE_BYTES).read_to_end(&mut sample)?;
    Ok(count as u64 == SAMPLE_BYTES && sample.is_ascii())
}

/// The likeliest encoding, by the text around the first byte that is not ASCII.
pub(super) fn guess(mut input: impl Read) -> io::Result<&'static Encoding> {
    let mut sample = Vec::new();
    while sample.is_ascii() {
        sample.clear();
        if input.by_ref().take(SAMPLE_BYTES).read_to_end(&mut sample)? == 0 {
            return Ok(UTF_8);
        }
    }
    input.take(SAMPLE_BYTES).read_to_end(&mut sample)?;
    // UTF-8 with a few damaged bytes is still UTF-8, and the rows that have them are refused.
    let (mut good, mut bad) = (0, 0);
    for chunk in sample.utf8_chunks() {
        good += chunk.valid().bytes().filter(|byte| *byte >= 0xc0).count();
        bad += usize::from(!chunk.invalid().is_empty());
    }
    if good >= bad {
        return Ok(UTF_8);
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&sample, false);
    Ok(detector.guess(None, Utf8Detection::Deny))
}
