//! What the readers of both formats share.

use std::fmt;
use std::sync::{Arc, OnceLock};

use crate::{Error, ErrorKind, Result};

/// The calls that a library makes to our stores, on behalf of one table.
#[derive(Clone, Default)]
pub struct Calls {
    /// As messages name it.
    table: String,
    /// The libraries keep only the text of a store's failure, and not that it may pass.
    transient: Arc<OnceLock<Error>>,
}

impl Calls {
    pub fn new(format: &str, name: &str) -> Self {
        Self { table: format!("the {format} table {name:?}"), transient: Arc::default() }
    }

    /// The libraries name the feature that they cannot read, or the file that they miss.
    pub fn unreadable(&self, cause: impl fmt::Display) -> Error {
        let cause = cause.to_string();
        let cause = cause.lines().next().unwrap_or_default().replace(char::is_control, " ");
        let refusal = || Error::refused(format!("{} cannot be read: {cause}", self.table));
        self.transient.get().cloned().unwrap_or_else(refusal)
    }

    /// Runs a store's blocking call off the threads of a library's event loop.
    pub async fn blocking<T: Send + 'static>(
        &self,
        call: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let outcome = tokio::task::spawn_blocking(call).await;
        let outcome =
            outcome.map_err(|cause| Error::failed("reading the table").with_source(cause))?;
        if let Some(error) = outcome.as_ref().err().filter(|it| it.kind() == ErrorKind::Transient) {
            _ = self.transient.set(error.clone());
        }
        outcome
    }
}
