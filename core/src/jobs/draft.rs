//! A plan for changes, between the settling of its definition and the routing of its changes.

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::filter;

use super::conversion::{check_rewrite_limit, plan_conversion};
use super::tasks::assign_tasks;
use super::{Context, Plan};
use crate::Result;
use crate::changes::MergeRules;
use crate::config::MergeMode;
use crate::datafile::{DataFile, KeyRange, Reader};
use crate::host::Host;
use crate::merge::{BatchTime, Conversion, Destination, Historian, Locator, Routed, Router};
use crate::schema::Column;
use crate::table::Operation;

/// What a small cloud function scans, with time to spare for the batch itself.
const SCANNED_KEYS_PER_SECOND: u64 = 200_000;

pub struct Draft {
    plan: Plan,
    /// The data files that stay in the table, oldest first.
    files: Vec<DataFile>,
    /// Those for the batch's changes.
    pub rules: MergeRules,
    /// The time of the changes that have none of their own.
    pub time_micros: i64,
    /// Whether rows are routed before all are checked, so that a refusal must take its data files back.
    pub is_presumed: bool,
}

/// Which of a batch's changes a router is given.
#[derive(Clone, Copy)]
pub enum Share {
    All,
    /// One of this many slices of a load.
    SliceOf(usize),
}

impl Draft {
    /// Refuses a definition that the `files` cannot be given.
    pub fn new(context: &Context, mut plan: Plan, files: Vec<DataFile>) -> Result<Self> {
        plan.definition.settle_partitioning()?;
        let follows_auto = plan.definition.settings.partition_by.is_waiting();
        plan.definition.settings.partition_by.put_in_force();
        plan_conversion(context, &mut plan, &files)?;
        // The table must not block on a choice that Lakewright made itself.
        if !follows_auto {
            check_rewrite_limit(context, &plan, &files)?;
        }
        let before = context.live().map(|head| head.definition().settings.merge);
        if (before, plan.definition.settings.merge)
            == (Some(MergeMode::CopyOnWrite), MergeMode::MergeOnRead)
        {
            plan.warnings.push(MergeMode::NOTICE.to_owned());
        }
        let time_micros = context.lake.host.now().timestamp_micros();
        let rules = MergeRules::of_changes(&plan.definition)?;
        Ok(Self { rules, plan, files, time_micros, is_presumed: false })
    }

    /// The keys that a data file may hold once it has been converted.
    fn key_range(&self, rules: &MergeRules, file: &DataFile) -> KeyRange {
        match self.plan.conversion {
            Conversion::Sort | Conversion::Partition => KeyRange::of([]),
            _ => rules.key_range(file),
        }
    }

    /// Reads the data files as [`StoredRows`](crate::changes::StoredRows) asks. Of a table with history
    /// it gives the current versions.
    pub fn read_stored(
        &self,
        context: &Context,
        columns: &[Column],
        may_hold: &dyn Fn(&KeyRange) -> bool,
        sink: &mut dyn FnMut(Vec<ArrayRef>) -> Result<()>,
    ) -> Result<()> {
        let data = context.lake.data(context.name());
        let flag = self.rules.history.map(|history| &self.rules.columns[history.current]);
        let with_flag: Vec<_> = columns.iter().chain(flag).cloned().collect();
        for file in self.files.iter().filter(|file| may_hold(&self.key_range(&self.rules, file))) {
            for rows in Reader::open(&data, file, &with_flag)? {
                let mut rows = rows?;
                if let Some(is_current) = rows.split_off(columns.len()).first() {
                    let current = rows.iter().map(|array| filter(array, is_current.as_boolean()));
                    rows = current.collect::<Result<_, _>>()?;
                }
                sink(rows)?;
            }
        }
        Ok(())
    }

    /// Has `feed` give changes to a router, on a host with the disk that the router leaves. The paths
    /// of staged objects start with `work`.
    pub fn route(
        &self,
        context: &Context,
        (work, share): (&str, Share),
        feed: impl FnOnce(&Host, &mut Router) -> Result<()>,
    ) -> Result<Routed> {
        let Self { plan: Plan { definition, conversion, operation, .. }, files, .. } = self;
        let rules = &MergeRules::of(definition)?;
        let data = context.lake.data(context.name());
        // The sort by partition spills while the sort by key still holds its own spills.
        let sorts = if rules.partitioning.is_some() && !rules.key.is_empty() { 2 } else { 1 };
        let host = &context.lake.host;
        let host = &Host { disk_bytes: host.disk_bytes / sorts, ..host.clone() };
        let to = Destination { host, definition, rules, folder: &data };
        let ranges: Vec<_> = files.iter().map(|file| self.key_range(rules, file)).collect();
        let seconds = host.time_left(&context.lake.options).map_or(u64::MAX, |left| left.as_secs());
        let room_rows = seconds.saturating_mul(SCANNED_KEYS_PER_SECOND);
        let (routers, is_load) = match share {
            Share::All => (1, false),
            Share::SliceOf(count) => (count, true),
        };
        let locator = (rules.mode.has_unique_keys() && *conversion == Conversion::None)
            .then(|| Locator::new(to, files, &ranges, room_rows, is_load));
        let historian = self.rules.history.and_then(|_| {
            let files = files.iter().map(|file| (file, self.key_range(&self.rules, file)));
            let batch =
                BatchTime { micros: self.time_micros, replaces: *operation == Operation::Replace };
            Historian::new(to, &self.rules, files.collect(), batch)
        });
        let mut router = Router::new(
            to,
            ranges,
            (locator.flatten(), historian),
            (&context.lake.storage, work),
            routers,
        );
        match feed(host, &mut router) {
            Err(error) if self.is_presumed => {
                router.abandon();
                Err(error)
            }
            fed => fed.and_then(|()| router.finish()),
        }
    }

    pub fn finish(self, host: &Host, routed: Routed) -> Plan {
        let Self { mut plan, files, .. } = self;
        let Routed { staged, new_rows, written, candidates, counts, inserts, markers_without_row } =
            routed;
        (plan.staged, plan.new_rows, plan.stage_report.written) = (staged, new_rows, written);
        plan.stage_report.tally.markers_without_row = markers_without_row;
        plan.counts += counts;
        let files = files.into_iter().enumerate();
        let files = files.map(|(number, file)| (file, candidates.contains(&number))).collect();
        assign_tasks(host, &mut plan, files, &inserts);
        plan
    }
}
