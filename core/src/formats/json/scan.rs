//! Finds where the tokens of JSON end, without reading their values.

use crate::error::message;
use crate::formats::Fault;
use crate::formats::input::MAX_DEPTH;
use crate::schema::shown;
use crate::schema::word::{below, equal, first_word, not_digit};

/// Why a scan did not reach the end of its value.
pub enum Stop {
    /// The object goes on past the window.
    Incomplete,
    Malformed(Box<Fault>),
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Malformed(fault.into())
    }
}

impl From<Stop> for Fault {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Incomplete => Self::new("the JSON is cut off"),
            Stop::Malformed(fault) => *fault,
        }
    }
}

#[cold]
pub fn not_json(text: &[u8]) -> Fault {
    message!("{text} is not JSON", text = shown(text)).into()
}

/// The text of a string, which is given with its quotes.
pub fn unescape(quoted: &[u8]) -> Result<String, Fault> {
    serde_json::from_slice(quoted).map_err(|_| {
        let text = shown(&quoted[1..quoted.len() - 1]);
        message!("the JSON string {text} has a bad escape or is cut off", text = text).into()
    })
}

#[inline]
pub fn peek(text: &[u8], at: &mut usize) -> Result<u8, Stop> {
    loop {
        match text.get(*at).ok_or(Stop::Incomplete)? {
            byte if *byte <= b' ' && byte.is_ascii_whitespace() => *at += 1,
            byte => return Ok(*byte),
        }
    }
}

#[inline]
pub fn expect<const N: usize>(
    text: &[u8],
    at: &mut usize,
    allowed: &[u8; N],
    what: &str,
) -> Result<u8, Stop> {
    let byte = peek(text, at)?;
    if !allowed.iter().fold(false, |found, one| found | (*one == byte)) {
        return Err(unexpected(&text[*at..], what));
    }
    *at += 1;
    Ok(byte)
}

#[cold]
fn unexpected(text: &[u8], what: &str) -> Stop {
    let found = text.split(|byte| *byte == b'\n').next().unwrap_or_default();
    Fault::from(message!("the JSON has {found} in place of {what}", found = shown(found))).into()
}

/// The end of the string whose opening quote is just before `at`, and whether it has an escape or a
/// control character.
#[inline]
pub fn string_end(text: &[u8], mut at: usize) -> Result<(usize, bool), Stop> {
    let mut escaped = false;
    loop {
        while let Some(word) = text.get(at..).and_then(<[u8]>::first_chunk) {
            let word = u64::from_le_bytes(*word);
            let found = equal(word, b'"') | equal(word, b'\\') | below(word, b' ');
            at += found.trailing_zeros() as usize / 8;
            if found != 0 {
                break;
            }
        }
        match *text.get(at).ok_or(Stop::Incomplete)? {
            b'"' => return Ok((at + 1, escaped)),
            b'\\' => (at, escaped) = (at + 2, true),
            byte => (at, escaped) = (at + 1, escaped || byte < b' '),
        }
    }
}

/// The end of the value at `at`, which is not a string. The value is not checked.
#[inline]
pub fn value_end(text: &[u8], at: usize) -> Result<usize, Stop> {
    if matches!(text.get(at), Some(b'{' | b'[')) {
        return nested_end(text, at);
    }
    Ok(at + text[at..].iter().position(ends_literal).ok_or(Stop::Incomplete)?)
}

#[inline(always)]
fn ends_literal(byte: &u8) -> bool {
    matches!(byte, b',' | b'}' | b']' | ..=b' ')
}

/// The end of the value at `at`, if that is plainly a number: digits, perhaps with a fraction.
#[inline(always)]
pub fn number_end(text: &[u8], at: usize) -> Option<usize> {
    let digits_end = |start: usize| {
        let mut end = start;
        loop {
            let count = not_digit(first_word(text.get(end..)?)?).trailing_zeros() as usize / 8;
            end += count;
            if count < 8 {
                return (end > start).then_some(end);
            }
        }
    };
    let mut end = digits_end(at).filter(|end| (text[at] != b'0') | (*end == at + 1))?;
    if text[end] == b'.' {
        end = digits_end(end + 1)?;
    }
    ends_literal(&text[end]).then_some(end)
}

fn nested_end(text: &[u8], mut at: usize) -> Result<usize, Stop> {
    let mut depth = 0;
    loop {
        let byte = text.get(at).ok_or(Stop::Incomplete)?;
        at += 1;
        match byte {
            b'"' => at = string_end(text, at)?.0,
            b'{' | b'[' if depth == MAX_DEPTH => return Err(Fault::too_deep().into()),
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth == 1 => return Ok(at),
            b'}' | b']' => depth -= 1,
            _ => {}
        }
    }
}
