//! What a caller says to a replication, and hears from it.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use lakewright_core::{Error, Report, Result, TableName};

/// The options of [`replicate`](crate::replicate).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Names such as `public.orders`, in which `*` stands for any text. With none, those of the last
    /// run count, or else every table.
    pub tables: Vec<String>,
    /// The name of the replication slot, and of the publication.
    pub slot: String,
    /// A reference to the secret that holds the password.
    pub password_secret: Option<String>,
    /// Leaves the files in the landing zone, for another run to merge.
    pub land_only: bool,
    /// Keeps running, and rests this long whenever it has caught up.
    pub watch: Option<Duration>,
    /// Ends the run at its next commit.
    pub stop: Arc<AtomicBool>,
}

impl Default for Options {
    fn default() -> Self {
        let (tables, password_secret, land_only, watch, stop) = Default::default();
        Self { tables, slot: "lakewright".to_owned(), password_secret, land_only, watch, stop }
    }
}

/// What a replication tells while it runs. Several threads may tell at once.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    Warning(&'a str),
    /// A table's snapshot has come this far. The estimate is the database's.
    Copying {
        table: &'a TableName,
        rows: u64,
        estimated_rows: u64,
    },
    /// A table's snapshot has ended, well or not.
    Copied(&'a TableName),
    /// So many files have been landed for a table.
    Landed {
        table: &'a TableName,
        files: usize,
    },
    /// A table has a new version.
    Merged(&'a Report),
    /// A table is blocked, or a watch has lost its connection. The run goes on.
    Error(&'a Error),
}

/// The caller of a run. It hears each warning and each error only once.
pub struct Caller<'a> {
    pub options: &'a Options,
    observe: &'a (dyn Fn(Event) + Sync),
    said: Mutex<HashSet<String>>,
}

impl<'a> Caller<'a> {
    pub fn new(options: &'a Options, observe: &'a (dyn Fn(Event) + Sync)) -> Self {
        Self { options, observe, said: Mutex::default() }
    }

    pub fn tell(&self, event: Event) {
        (self.observe)(event);
    }

    pub fn warn(&self, warning: &str) {
        if self.is_new(warning) {
            self.tell(Event::Warning(warning));
        }
    }

    pub fn warn_of(&self, table: &TableName, warnings: impl IntoIterator<Item = String>) {
        warnings.into_iter().for_each(|warning| self.warn(&format!("{table}: {warning}")));
    }

    pub fn report(&self, error: &Error) {
        if self.is_new(&error.to_string()) {
            self.tell(Event::Error(error));
        }
    }

    fn is_new(&self, text: &str) -> bool {
        self.said.lock().unwrap_or_else(PoisonError::into_inner).insert(text.to_owned())
    }

    pub fn has_stopped(&self) -> bool {
        self.options.stop.load(Ordering::Relaxed)
    }

    /// For work that may take long, and whose result is not committed yet.
    pub fn ensure_running(&self) -> Result<()> {
        if self.has_stopped() { Err(Error::transient("the run was stopped")) } else { Ok(()) }
    }

    pub fn rest(&self, time: Duration) {
        let start = Instant::now();
        while !self.has_stopped() && start.elapsed() < time {
            std::thread::sleep(time.min(Duration::from_millis(50)));
        }
    }
}
