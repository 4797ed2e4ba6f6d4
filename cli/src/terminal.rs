//! All that the command prints. Results go to standard output, and the rest to standard error.
//! Names and values are users' text, so nothing that a terminal would obey gets through.

use std::io::{self, IsTerminal, Write};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};

use comfy_table::{CellAlignment, Table, presets};
use indicatif::HumanCount;
use lakewright_core::host::Progress;
use lakewright_core::{Confirm, Error, ErrorKind, Result};
use serde::Serialize;
use serde_json::json;

use crate::progress::Bars;

#[derive(Clone)]
pub struct Terminal {
    pub json: bool,
    /// Whether each result and each diagnostic starts with the time, unless it is JSON.
    shows_times: bool,
    bar: Arc<Bars>,
    /// Whether standard output has been written to.
    has_printed: Arc<AtomicBool>,
    exit_status: Arc<AtomicU8>,
}

impl Terminal {
    pub fn new(json: bool) -> Self {
        // Core turns a library's panic on a damaged file into an error, which is printed instead.
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            let file = panic.location().map_or("", |place| place.file());
            if !["/parquet-", "/arrow-", "/bytes-"].iter().any(|name| file.contains(name)) {
                report(panic);
            }
        }));
        let (bar, has_printed, exit_status) = Default::default();
        Self { json, shows_times: false, bar, has_printed, exit_status }
    }

    /// For a command that runs for long, and whose output is a log.
    pub fn with_times(&self) -> Self {
        Self { shows_times: true, ..self.clone() }
    }

    fn stamp(&self) -> String {
        if self.shows_times { time(chrono::Utc::now()) + " " } else { String::new() }
    }

    pub fn progress(&self) -> Arc<dyn Fn(Progress) + Send + Sync> {
        let bar = self.bar.clone();
        Arc::new(move |progress| bar.show(progress))
    }

    pub fn bars(&self) -> &Bars {
        &self.bar
    }

    /// Prints a command's result, as one line of JSON or as `text`.
    pub fn result(&self, value: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
        if self.json {
            return self.print(&serde_json::to_string(value).map_err(Error::failed)?);
        }
        self.print(&(self.stamp() + &text()).lines().map(printable).collect::<Vec<_>>().join("\n"))
    }

    /// Prints `text` as it is, and a line break. A reader that has gone is no error.
    pub fn print(&self, text: &str) -> Result<()> {
        self.stream(format!("{text}\n")).map(drop)
    }

    /// Prints a part of a long result as it is, and says whether anyone is still reading.
    pub fn stream(&self, part: impl AsRef<[u8]>) -> Result<ControlFlow<()>> {
        let part = part.as_ref();
        self.bar.clear();
        self.has_printed.fetch_or(!part.is_empty(), Ordering::Relaxed);
        // The flush at a program's end hides its errors, and inside Python there is none.
        match io::stdout().write_all(part).and_then(|()| io::stdout().flush()) {
            Ok(()) => Ok(ControlFlow::Continue(())),
            Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(ControlFlow::Break(())),
            Err(cause) => Err(Error::failed("writing to standard output").with_source(cause)),
        }
    }

    /// Asks the user, or `None` if standard input is no terminal.
    pub fn prompt(&self) -> Option<Confirm> {
        let bar = self.bar.clone();
        io::stdin().is_terminal().then(|| {
            Confirm::new(move |question| {
                bar.clear();
                write!(io::stderr(), "warning: {question}\nGo on? [y/N] ").ok();
                let mut answer = String::new();
                io::stdin().read_line(&mut answer).ok();
                matches!(answer.trim().to_ascii_lowercase().as_str(), "y" | "yes")
            })
        })
    }

    pub fn warning(&self, message: &str) {
        self.print_diagnostic("warning: ", message);
    }

    pub fn warnings(&self, messages: &[String]) {
        messages.iter().for_each(|message| self.warning(message));
    }

    /// Prints an error that the command goes on after.
    pub fn error(&self, error: &Error) {
        self.print_diagnostic("error: ", &error.to_string());
    }

    /// Prints a line under the last error.
    pub fn hint(&self, text: &str) {
        self.print_diagnostic("  ", text);
    }

    /// Prints an error that gives the command its exit status, unless a later one does.
    pub fn fail(&self, error: &Error) {
        self.print_json_failure(error);
        self.error(error);
        let status = match error.kind() {
            ErrorKind::Usage => 2,
            ErrorKind::Refused => 3,
            ErrorKind::Conflict | ErrorKind::Transient | ErrorKind::Failed => 1,
        };
        self.exit_status.store(status, Ordering::Relaxed);
    }

    /// For a command that has outlived its errors.
    pub fn succeed(&self) {
        self.exit_status.store(0, Ordering::Relaxed);
    }

    pub fn exit_status(&self) -> u8 {
        self.exit_status.load(Ordering::Relaxed)
    }

    /// Ends the process with what the parser has to say: a mistake, the help or the version.
    pub fn exit_with_usage(&self, parsed: &clap::Error) -> ! {
        if parsed.use_stderr() {
            self.print_json_failure(&Error::usage(parsed.to_string().trim_end()));
        }
        parsed.exit()
    }

    /// Standard output holds one JSON value, so a result that was printed leaves no room for this.
    fn print_json_failure(&self, error: &Error) {
        if self.json && !self.has_printed.load(Ordering::Relaxed) {
            let mut fields = json!(error.place());
            fields["kind"] = json!(error.kind());
            fields["message"] = json!(error.to_string());
            self.print(&json!({"error": fields}).to_string()).ok();
        }
    }

    fn print_diagnostic(&self, label: &str, message: &str) {
        self.bar.clear();
        let lines: Vec<_> = message.lines().map(printable).collect();
        writeln!(io::stderr(), "{}{label}{}", self.stamp(), lines.join("\n")).ok();
    }
}

pub fn printable(text: &str) -> String {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let show = |c: char| {
        if c.is_control() || reorders(c) { c.escape_default().to_string() } else { c.into() }
    };
    text.chars().map(show).collect()
}

/// Lays out rows under a header. A column whose name ends in `>` is aligned to the right.
pub fn grid(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING);
    table.set_header(header.iter().map(|name| name.trim_end_matches('>')));
    table.add_rows(
        rows.into_iter().map(|row| row.iter().map(|cell| printable(cell)).collect::<Vec<_>>()),
    );
    for (column, name) in table.column_iter_mut().zip(header) {
        column.set_padding((0, 2));
        if name.ends_with('>') {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}

pub fn count(count: u64) -> String {
    HumanCount(count).to_string()
}

pub fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).display().si().to_string()
}

pub fn time(time: chrono::DateTime<chrono::Utc>) -> String {
    time.to_rfc3339_opts(chrono::SecondsFormat::Secs, true)
}
