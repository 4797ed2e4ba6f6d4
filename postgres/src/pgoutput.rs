//! The [messages of `pgoutput`][docs], in version 1 of its protocol.
//!
//! [docs]: https://www.postgresql.org/docs/current/protocol-logicalrep-message-formats.html

use crate::log::{Lsn, Transaction};

/// From 1970 to 2000, where PostgreSQL's times begin.
const EPOCH_MICROS: i64 = 946_684_800_000_000;

pub enum Message<'a> {
    Begin(Transaction),
    /// With the end of its commit record.
    Commit(Lsn),
    Relation(u32, Relation),
    /// For the table with this id.
    Change(u32, Change<'a>),
    Truncate(Vec<u32>),
    /// An origin or a type.
    Other,
}

/// The columns that a table's next changes have.
pub struct Relation {
    pub names: Vec<String>,
    /// Whether each is in the replica identity.
    pub are_in_identity: Vec<bool>,
}

/// An insert has no old row and a delete no new one. An update has an old one only if that is needed
/// to find the row, or if the replica identity is FULL.
pub struct Change<'a> {
    pub old: Option<Tuple<'a>>,
    pub new: Option<Tuple<'a>>,
}

#[derive(Clone, Copy)]
pub struct Tuple<'a> {
    cells: Reader<'a>,
    left: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    Null,
    /// A large value that is stored apart, and that the change has left as it was.
    Unchanged,
    Text(&'a [u8]),
}

impl<'a> Iterator for Tuple<'a> {
    type Item = Cell<'a>;

    fn next(&mut self) -> Option<Cell<'a>> {
        self.left = self.left.checked_sub(1)?;
        self.cells.cell()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl ExactSizeIterator for Tuple<'_> {}

/// `None` if it is malformed.
pub fn parse(bytes: &[u8]) -> Option<Message<'_>> {
    let mut reader = Reader(bytes);
    let [kind] = reader.array()?;
    Some(match kind {
        b'B' => {
            let (commit, time) = (Lsn(reader.long()?), reader.long()? as i64);
            Message::Begin(Transaction {
                commit,
                time_micros: time + EPOCH_MICROS,
                id: reader.int()?,
            })
        }
        // Its flags and the start of its record come first.
        b'C' => {
            reader.array::<9>().and_then(|_| reader.long()).map(|end| Message::Commit(Lsn(end)))?
        }
        b'R' => Message::Relation(reader.int()?, reader.relation()?),
        b'I' | b'U' | b'D' => {
            let (table, mut change) = (reader.int()?, Change { old: None, new: None });
            while let Some([side]) = reader.array() {
                *(if side == b'N' { &mut change.new } else { &mut change.old }) =
                    Some(reader.tuple()?);
            }
            Message::Change(table, change)
        }
        b'T' => {
            let (count, [_options]) = (reader.int()?, reader.array()?);
            Message::Truncate((0..count).map(|_| reader.int()).collect::<Option<_>>()?)
        }
        b'O' | b'Y' => Message::Other,
        _ => return None,
    })
}

#[derive(Clone, Copy)]
struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    fn count(&mut self) -> Option<usize> {
        self.array().map(u16::from_be_bytes).map(usize::from)
    }

    fn int(&mut self) -> Option<u32> {
        self.array().map(u32::from_be_bytes)
    }

    fn long(&mut self) -> Option<u64> {
        self.array().map(u64::from_be_bytes)
    }

    fn string(&mut self) -> Option<String> {
        let (_, text) = self.0.split_off(..=memchr::memchr(0, self.0)?)?.split_last()?;
        Some(String::from_utf8_lossy(text).into_owned())
    }

    fn relation(&mut self) -> Option<Relation> {
        let (_schema, _table, [_identity]) = (self.string()?, self.string()?, self.array()?);
        let columns = 0..self.count()?;
        let column = |_| {
            let ([flags], name, _type_and_modifier) = (self.array()?, self.string()?, self.long()?);
            Some((name, flags & 1 == 1))
        };
        let (names, are_in_identity) = columns.map(column).collect::<Option<_>>()?;
        Some(Relation { names, are_in_identity })
    }

    fn tuple(&mut self) -> Option<Tuple<'a>> {
        let left = self.count()?;
        let cells = *self;
        (0..left).try_for_each(|_| self.cell().map(drop))?;
        Some(Tuple { cells, left })
    }

    fn cell(&mut self) -> Option<Cell<'a>> {
        match self.array()? {
            [b'n'] => Some(Cell::Null),
            [b'u'] => Some(Cell::Unchanged),
            [b't'] => {
                self.int().and_then(|length| self.0.split_off(..length as usize)).map(Cell::Text)
            }
            _ => None,
        }
    }
}
