//! Progress bars on standard error, drawn only on a terminal.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use lakewright_core::TableName;
use lakewright_core::host::Progress;

const TEMPLATE: &str = "{msg:>10} {bar:40.cyan/dim} {human_pos}/{human_len} {elapsed}";

#[derive(Default)]
pub struct Bars {
    drawn: MultiProgress,
    /// One for each table that is being copied, and one for the current phase of a step.
    by_table: Mutex<BTreeMap<Option<TableName>, ProgressBar>>,
}

impl Bars {
    pub fn show(&self, progress: Progress) {
        match progress {
            Progress::Begin { phase, total } => {
                let before = self.all().insert(None, self.add(phase.to_owned(), total));
                before.inspect(|bar| self.end(bar));
            }
            Progress::Advance(units) => self.all().get(&None).iter().for_each(|bar| bar.inc(units)),
        }
    }

    /// `total` is only an estimate.
    pub fn set(&self, table: &TableName, position: u64, total: u64) {
        let mut all = self.all();
        let bar =
            all.entry(Some(table.clone())).or_insert_with(|| self.add(table.to_string(), total));
        bar.set_length(total.max(position));
        bar.set_position(position);
    }

    pub fn remove(&self, table: &TableName) {
        self.all().remove(&Some(table.clone())).inspect(|bar| self.end(bar));
    }

    pub fn clear(&self) {
        std::mem::take(&mut *self.all()).values().for_each(|bar| self.end(bar));
    }

    fn add(&self, label: String, total: u64) -> ProgressBar {
        let style =
            ProgressStyle::with_template(TEMPLATE).unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = self.drawn.add(ProgressBar::new(total)).with_style(style).with_message(label);
        bar.tick();
        bar
    }

    fn end(&self, bar: &ProgressBar) {
        bar.finish_and_clear();
        self.drawn.remove(bar);
    }

    fn all(&self) -> MutexGuard<'_, BTreeMap<Option<TableName>, ProgressBar>> {
        self.by_table.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
