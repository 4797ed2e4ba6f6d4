//! The one error type.

use std::fmt;

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What the caller should do about an error. Orchestrators match on these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorKind {
    /// Mend the command, the request or the setting.
    Usage,
    /// Mend the input. The table is unchanged.
    Refused,
    /// Another writer moved the table on. Start over from stage.
    Conflict,
    /// Run the same step again.
    Transient,
    /// A person must act, as the message says. Trying again will not help.
    Failed,
}

/// An error whose message says what happened, where, and what to do.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    /// The name of the change file at fault.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    file: Option<String>,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string(), file: None }
    }

    pub fn usage(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    pub fn refused(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Refused, message)
    }

    pub fn conflict(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Conflict, message)
    }

    pub fn transient(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Transient, message)
    }

    pub fn failed(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Failed, message)
    }

    /// Puts `place` in front of the message, and keeps the kind.
    #[must_use]
    pub fn at(mut self, place: impl fmt::Display) -> Self {
        self.message = format!("{place}: {}", self.message);
        self
    }

    /// Records which change file is at fault, so that the files before it can still be applied.
    #[must_use]
    pub fn blaming(mut self, file: &str) -> Self {
        self.file = Some(file.to_owned());
        self
    }

    /// What to report when the look that might have explained this error failed with `other`. A
    /// passing failure wins, so that the step runs again and nobody is alarmed for nothing.
    pub(crate) fn or_passing(self, other: Self) -> Self {
        if other.kind == ErrorKind::Transient { other } else { self }
    }

    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub fn file(&self) -> Option<&str> {
        self.file.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Turns a library's error into [`ErrorKind::Failed`], saying what was being done.
pub(crate) trait Doing<T> {
    fn doing(self, what: impl fmt::Display) -> Result<T>;
}

impl<T, E: std::error::Error> Doing<T> for Result<T, E> {
    fn doing(self, what: impl fmt::Display) -> Result<T> {
        self.map_err(|cause| Error::failed(format_args!("{what}: {cause}")))
    }
}

/// Arrow's kernels fail only on arrays that are too large or that we built wrongly.
impl From<arrow::error::ArrowError> for Error {
    fn from(cause: arrow::error::ArrowError) -> Self {
        Self::failed(cause)
    }
}
