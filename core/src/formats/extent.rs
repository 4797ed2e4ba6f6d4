//! How much of a file is looked at before its rows are read.

use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Deserialize, Serialize};

use super::Span;
use crate::{Error, ErrorKind, Result};

/// How much of a file is surveyed before the rest is presumed to be like it.
const SURVEYED_BYTES: u64 = 8 << 20;

#[derive(Clone, Copy)]
pub enum Extent<'a> {
    Whole,
    /// Only the start of a large file.
    Presumed(&'a Presumption),
    /// Other steps take the other parts of the file.
    Part(&'a Part),
}

/// That a file goes on as it starts: in its encoding, its columns, their types and its order.
///
/// The rows are checked against this as they are read, so that most files are read only once.
pub struct Presumption {
    pub surveyed_bytes: u64,
    is_relied_on: AtomicBool,
}

/// Some rows of a file that has been cut.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Part {
    pub span: Span,
    /// Spans of the file that have shown something about its columns, in order. They are surveyed too,
    /// so that each part finds the types that the whole file has.
    pub lessons: Vec<Span>,
    /// Set if the content is UTF-8 that has been unpacked from the file.
    pub unpacked: Option<Unpacking>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Unpacking {
    pub was_encrypted: bool,
}

impl Presumption {
    pub fn after(surveyed_bytes: u64) -> Self {
        Self { surveyed_bytes, is_relied_on: AtomicBool::new(false) }
    }

    pub fn rely(&self) {
        self.is_relied_on.store(true, Ordering::Relaxed);
    }

    /// The refusal that has the work done again. No user sees it.
    pub fn broken() -> Error {
        Error::refused("a file does not go on as it starts")
    }

    /// Runs `work` under this presumption. If it is then refused, it runs again under none, since the
    /// presumption may be at fault, or may hide an earlier fault.
    pub fn try_first<T>(self, mut work: impl FnMut(Extent) -> Result<T>) -> Result<T> {
        match work(Extent::Presumed(&self)) {
            Err(error) if error.kind() == ErrorKind::Refused && self.is_relied_on.into_inner() => {
                tracing::debug!("surveying the whole of each file");
                work(Extent::Whole)
            }
            outcome => outcome,
        }
    }
}

impl Default for Presumption {
    fn default() -> Self {
        Self::after(SURVEYED_BYTES)
    }
}
