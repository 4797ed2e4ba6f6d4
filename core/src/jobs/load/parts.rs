//! One large file, cut into parts that tasks read side by side.

use serde::{Deserialize, Serialize};

use super::run::ReadPiece;
use crate::Error;
use crate::config::Definition;
use crate::formats::{Cursor, Span, Unpacking};

#[derive(Serialize, Deserialize)]
pub struct Parts {
    /// Set if the file itself cannot be read from the middle.
    pub text: Option<UnpackedText>,
    /// Of the file itself.
    pub hash: String,
    /// In order, each with its report once it has been read from that start with these lessons.
    pub spans: Vec<(Span, Option<PartReport>)>,
    /// See [`Part::lessons`](crate::formats::Part::lessons).
    pub lessons: Vec<Span>,
    /// How many rounds have read parts.
    pub rounds: usize,
}

/// What a compressed, encrypted or otherwise encoded file holds, in chunks in the work folder.
#[derive(Clone, Serialize, Deserialize)]
pub struct UnpackedText {
    /// The start of the chunks' paths.
    pub prefix: String,
    pub size_bytes: u64,
    pub unpacking: Unpacking,
    pub warnings: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub enum OpenReport {
    Opened {
        text: Option<UnpackedText>,
        first: Span,
        spans: Vec<Span>,
    },
    Hashed([u8; 32]),
    /// The file cannot be cut.
    Declined,
}

#[derive(Serialize, Deserialize)]
pub enum PartReport {
    Read(Box<ReadPart>),
    /// A row is at fault, unless the part has started at a wrong place.
    Refused(Error),
    /// Only a reading of the whole file can say what becomes of it.
    Declined,
}

#[derive(Serialize, Deserialize)]
pub struct ReadPart {
    pub piece: ReadPiece,
    pub definition: Definition,
    /// Where the next part must start.
    pub end: Cursor,
    /// What its own rows add to the lessons.
    pub lessons: Vec<Span>,
}
