//! Splits a JSON object into its members, in one sweep that reads no value.

use std::borrow::Cow;
use std::ops::Range;

use super::scan::{Stop, expect, number_end, peek, string_end, unescape, value_end};
use crate::formats::{Fault, Kind, MAX_COLUMNS};

/// A name and its value, as spans of the document's text.
#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    /// With its quotes.
    pub(super) name: Range<usize>,
    pub value: Range<usize>,
    pub(super) name_has_escape: bool,
    pub(super) form: Form,
}

/// What the sweep has found out about a value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Form {
    /// A string with no escape.
    PlainString,
    /// A well-formed number.
    Number,
    Other,
}

/// Is given the name and the start of each member that is an object. It may read that itself, and
/// give its end.
pub trait Inner: FnMut(&[u8], usize) -> Result<Option<usize>, Stop> {}

impl<F: FnMut(&[u8], usize) -> Result<Option<usize>, Stop>> Inner for F {}

/// A JSON value, of which only strings have been checked.
pub enum Json<'a> {
    Null,
    String(Cow<'a, [u8]>),
    /// A number or a boolean.
    Literal(&'a [u8]),
    Nested(&'a [u8]),
}

impl<'a> Json<'a> {
    /// `text` is one whole value.
    pub fn of(text: &'a [u8]) -> Result<Self, Fault> {
        Self::new(text, text.contains(&b'\\'))
    }

    #[inline]
    fn new(text: &'a [u8], has_escape: bool) -> Result<Self, Fault> {
        Ok(match text {
            [b'"', _, ..] => Self::String(unquoted(text, has_escape)?),
            b"null" => Self::Null,
            [b'{' | b'[', ..] => Self::Nested(text),
            _ => Self::Literal(text),
        })
    }
}

impl Member {
    #[inline]
    pub fn name<'a>(&self, text: &'a [u8]) -> Result<Cow<'a, [u8]>, Fault> {
        unquoted(&text[self.name.clone()], self.name_has_escape)
    }

    /// The name as it is written, without its quotes.
    #[inline]
    pub fn raw_name<'a>(&self, text: &'a [u8]) -> &'a [u8] {
        &text[self.name.start + 1..self.name.end - 1]
    }

    #[inline]
    pub fn json<'a>(&self, text: &'a [u8]) -> Result<Json<'a>, Fault> {
        Json::new(&text[self.value.clone()], self.form != Form::PlainString)
    }

    /// The kind and the span of the value's text, if that needs neither decoding nor a check.
    #[inline(always)]
    pub fn plain_cell(&self) -> Option<(Kind, Range<usize>)> {
        let Range { start, end } = self.value;
        match self.form {
            Form::PlainString => Some((Kind::JsonString, start + 1..end - 1)),
            Form::Number => Some((Kind::JsonLiteral, start..end)),
            Form::Other => None,
        }
    }
}

#[inline]
fn unquoted(quoted: &[u8], has_escape: bool) -> Result<Cow<'_, [u8]>, Fault> {
    match has_escape {
        true => unescape(quoted).map(|text| text.into_bytes().into()),
        false => Ok(quoted[1..quoted.len() - 1].into()),
    }
}

/// Splits the object that starts at `at`, and gives its end.
pub fn split_object(text: &[u8], at: usize, members: &mut Vec<Member>) -> Result<usize, Stop> {
    split_object_with(text, at, members, &mut |_: &[u8], _| Ok(None))
}

#[inline]
pub(super) fn split_object_with(
    text: &[u8],
    mut at: usize,
    members: &mut Vec<Member>,
    inner: &mut impl Inner,
) -> Result<usize, Stop> {
    members.clear();
    expect(text, &mut at, b"{", "a row, which is an object")?;
    if peek(text, &mut at)? == b'}' {
        return Ok(at + 1);
    }
    while members.len() < MAX_COLUMNS {
        expect(text, &mut at, b"\"", "a name in quotes")?;
        let (end, name_has_escape) = string_end(text, at)?;
        let name = at - 1..end;
        at = end;
        expect(text, &mut at, b":", "a colon")?;
        peek(text, &mut at)?;
        let (end, form) = scan_value(text, &name, at, inner)?;
        members.push(Member { name, value: at..end, name_has_escape, form });
        at = end;
        if expect(text, &mut at, b",}", "a comma or a closing brace")? == b'}' {
            return Ok(at);
        }
    }
    Err(Fault::too_many_columns().into())
}

/// The end and the form of the value that starts at `at`, under the quoted `name`.
#[inline(always)]
pub(super) fn scan_value(
    text: &[u8],
    name: &Range<usize>,
    at: usize,
    inner: &mut impl Inner,
) -> Result<(usize, Form), Stop> {
    Ok(match text[at] {
        b'"' => match string_end(text, at + 1)? {
            (end, false) => (end, Form::PlainString),
            (end, true) => (end, Form::Other),
        },
        b'{' if let Some(end) = inner(&text[name.start + 1..name.end - 1], at)? => {
            (end, Form::Other)
        }
        _ if let Some(end) = number_end(text, at) => (end, Form::Number),
        _ => (value_end(text, at)?, Form::Other),
    })
}
