//! Finds the parts of an event in one sweep over its JSON, which reads no value.

use crate::formats::json::scan::Stop;
use crate::formats::json::{Member, Splitter};

/// The members of the objects in an event that are always needed.
#[derive(Default)]
pub(super) struct Event {
    top: Splitter,
    payload: Splitter,
    /// It has no members if it is malformed, which matters only where it is needed.
    pub before: Splitter,
    pub after: Splitter,
    pub source: Splitter,
}

/// An object's members, with the text that they point into.
#[derive(Clone, Copy)]
pub(super) struct Object<'a> {
    pub members: &'a [Member],
    pub text: &'a [u8],
}

impl<'a> Object<'a> {
    pub fn names(self) -> impl Iterator<Item = &'a [u8]> {
        self.members.iter().map(move |member| member.raw_name(self.text))
    }

    /// The text of the member called `name`, with its quotes if it has any.
    #[inline]
    pub fn get(self, name: &str) -> Option<&'a [u8]> {
        let member = self.members.iter().find(|it| it.raw_name(self.text) == name.as_bytes())?;
        Some(&self.text[member.value.clone()])
    }

    pub fn has(self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// As [`Self::get`], for a short word or a number.
    pub fn word(self, name: &str) -> Option<&'a [u8]> {
        word(self.get(name)?)
    }
}

/// A value without its quotes. NULL is no word.
#[inline]
pub(super) fn word(value: &[u8]) -> Option<&[u8]> {
    match value {
        [b'"', word @ .., b'"'] => Some(word),
        b"null" => None,
        word => Some(word),
    }
}

impl Event {
    /// Reads the event at the start of `text`, and gives its length. A schema whose text is `known`
    /// is only compared.
    pub fn parse(&mut self, text: &[u8], known: &[u8]) -> Result<usize, Stop> {
        let Self { top, payload, before, after, source } = self;
        [&mut *top, payload, before, after, source].into_iter().for_each(|it| it.members.clear());
        if text.starts_with(b"null") {
            return Ok(4);
        }
        let mut part = |name: &[u8], at| match name {
            b"before" => Ok(before.split(text, at).inspect_err(|_| before.members.clear()).ok()),
            b"after" => after.split(text, at).map(Some),
            b"source" => source.split(text, at).map(Some),
            _ => Ok(None),
        };
        top.split_with(text, 0, &mut |name: &[u8], at: usize| match name {
            b"schema" if !known.is_empty() && text[at..].starts_with(known) => {
                Ok(Some(at + known.len()))
            }
            b"payload" => payload.split_with(text, at, &mut part).map(Some),
            _ => part(name, at),
        })
    }

    /// The text of the converter's schema, and the record, which a tombstone lacks.
    pub fn record<'a>(&'a self, text: &'a [u8]) -> (Option<&'a [u8]>, Option<Object<'a>>) {
        let top = Object { members: &self.top.members, text };
        let has_only_both = top.names().all(|name| matches!(name, b"schema" | b"payload"));
        match top.get("payload").filter(|_| has_only_both) {
            Some(b"null") => (None, None),
            Some([b'{', ..]) => (
                top.get("schema").filter(|it| it.starts_with(b"{")),
                Some(Object { members: &self.payload.members, text }),
            ),
            _ => (None, Some(top).filter(|_| !text.starts_with(b"null"))),
        }
    }
}
