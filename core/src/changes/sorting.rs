//! Sorts changes by their table's key.

use std::ops::ControlFlow;

use super::block::{from_columns, into_columns};
use super::{Changes, MergeRules};
use crate::Result;
use crate::host::Host;
use crate::sort::{self, SortOrder};

/// Blocks of changes, in key order.
pub type Run<'a> = Box<dyn Iterator<Item = Result<Changes>> + 'a>;

/// The changes of one key keep the order in which they were pushed.
pub struct Sorter<'a>(sort::Sorter<'a>);

impl<'a> Sorter<'a> {
    pub fn new(host: &'a Host, rules: &MergeRules) -> Self {
        Self(sort::Sorter::new(host, order(rules)))
    }

    pub fn push(&mut self, changes: Changes) -> Result<()> {
        self.0.push(into_columns(changes))
    }

    pub fn finish(self) -> Result<Run<'a>> {
        self.0.finish().map(as_changes)
    }

    /// Hands the sorted changes to `sink`, while another thread gets the next ones ready.
    pub fn finish_into(
        self,
        host: &Host,
        sink: &mut dyn FnMut(Changes) -> Result<()>,
    ) -> Result<()> {
        const BLOCKS_AHEAD: usize = 4;
        let produce = |send: &mut dyn FnMut(Changes) -> Result<ControlFlow<()>>| {
            for changes in self.finish()? {
                if send(changes?)?.is_break() {
                    break;
                }
            }
            Ok(())
        };
        host.pipeline(BLOCKS_AHEAD, produce, &mut |changes| {
            sink(changes).map(ControlFlow::Continue)
        })
    }
}

/// Merges sorted runs. Of equal keys, the earlier run's come first.
pub fn merge_runs<'a>(host: &'a Host, rules: &MergeRules, runs: Vec<Run<'a>>) -> Result<Run<'a>> {
    let as_columns =
        |run: Run<'a>| Box::new(run.map(|changes| changes.map(into_columns))) as sort::Run;
    sort::merge_runs(host, order(rules), runs.into_iter().map(as_columns).collect()).map(as_changes)
}

fn as_changes(run: sort::Run) -> Run {
    Box::new(run.map(|block| from_columns(block?)))
}

fn order(rules: &MergeRules) -> SortOrder {
    SortOrder::new(rules.key.clone(), &rules.columns)
}
