//! A table in the lake that follows one in a database, and the comparison of the two.

use std::cell::Cell;
use std::collections::BTreeMap;

use arrow::array::{AsArray, RecordBatch};
use arrow::compute::{filter_record_batch, not};
use lakewright_tests::cli::Cli;
use lakewright_tests::readers::TableReader;

use crate::database::Database;
use lakewright_tests::cell::{self, Kind};

const TABLE: &str = "shop.replica";
const DELETED: &str = "_is_deleted";
const POSITION: &str = "_source_position";

/// The settings for files that may arrive out of order.
pub const BY_POSITION: &str = "--set order_by=_source_position --set deletes=soft";

/// A column's name, how the lake stores it, and the SQL that prints its value.
pub type Selected = (String, Kind, String);

/// A table's rows by their `id`, as the database's client prints them.
#[derive(Clone)]
pub struct Expected {
    pub columns: Vec<(String, Kind)>,
    pub rows: BTreeMap<i64, Vec<Option<String>>>,
}

impl Expected {
    pub fn read(database: &Database, table: &str, columns: &[Selected]) -> Self {
        let mut expressions = vec!["id".to_owned()];
        expressions.extend(columns.iter().map(|(_, _, expression)| expression.clone()));
        let by_id = |mut row: Vec<Option<String>>| (row.remove(0).unwrap().parse().unwrap(), row);
        Self {
            columns: columns.iter().map(|(name, kind, _)| (name.clone(), *kind)).collect(),
            rows: database.select(&expressions, table).into_iter().map(by_id).collect(),
        }
    }

    fn differences(&self, found: &RecordBatch, reader: TableReader) -> Vec<String> {
        let ids = found.column_by_name("id").unwrap();
        let id = |row| cell::text(ids, row).unwrap().parse::<i64>().unwrap();
        let mut found_ids: Vec<_> = (0..found.num_rows()).map(id).collect();
        found_ids.sort_unstable();
        if !found_ids.iter().eq(self.rows.keys()) {
            return vec![format!("the ids are {found_ids:?}, not {:?}", self.rows.keys())];
        }

        let mut differences = Vec::new();
        for name in found.schema().fields().iter().map(|field| field.name()) {
            let is_own = ["id", DELETED, POSITION].contains(&name.as_str());
            if !is_own && self.columns.iter().all(|(expected, _)| expected != name) {
                differences.push(format!("{name} is not in the database"));
            }
        }
        for (index, (name, kind)) in self.columns.iter().enumerate() {
            let Some(cells) = found.column_by_name(name) else {
                differences.push(format!("{name} is missing"));
                continue;
            };
            if !kind.is_stored_as(cells.data_type(), reader == TableReader::PyIceberg) {
                differences.push(format!("{name} is {}, not {kind:?}", cells.data_type()));
            }
            for row in 0..found.num_rows() {
                let got = cell::text(cells, row).map(|text| kind.normalize(&text));
                let wanted = self.rows[&id(row)][index].as_ref().map(|text| kind.normalize(text));
                if got != wanted {
                    let [got, wanted] = [got, wanted].map(|cell| format!("{cell:?}"));
                    differences
                        .push(format!("{name} of {}: {got:.200}, not {wanted:.200}", id(row)));
                }
            }
        }
        differences
    }
}

pub struct Replica {
    cli: Cli,
    flags: String,
    batch_count: Cell<usize>,
}

impl Replica {
    /// `flags` go to the `apply` that makes the table, and to no later one.
    pub fn new(flags: &str) -> Self {
        let flags = format!("--source debezium --key id {flags}");
        Self { cli: Cli::local(), flags, batch_count: Cell::new(0) }
    }

    /// Applies `events` as one batch, and returns the warnings.
    #[track_caller]
    pub fn apply(&self, events: &[String]) -> String {
        assert!(!events.is_empty(), "Debezium sent nothing");
        let number = self.batch_count.replace(self.batch_count.get() + 1);
        let flags = if number == 0 { &self.flags } else { "" };
        self.cli.write(&format!("{number}.jsonl"), events.join("\n") + "\n");
        self.cli.ok(&format!("apply {TABLE} {number}.jsonl {flags}")).stderr
    }

    /// Each way in which either format differs from `expected`, leaving out soft-deleted rows.
    fn differences(&self, expected: &Expected) -> Vec<String> {
        let [iceberg, delta] = TableReader::BOTH.map(|reader| {
            let mut rows = self.cli.read(reader, TABLE).rows().batch;
            if let Some(deleted) = rows.column_by_name(DELETED) {
                rows = filter_record_batch(&rows, &not(deleted.as_boolean()).unwrap()).unwrap();
            }
            expected.differences(&rows, reader)
        });
        let only_delta = delta.iter().filter(|difference| !iceberg.contains(difference));
        let only_delta: Vec<_> = only_delta.map(|it| format!("only in Delta, {it}")).collect();
        [iceberg, only_delta].concat()
    }

    #[track_caller]
    pub fn assert_equals(&self, expected: &Expected, when: &str) {
        let differences = self.differences(expected).join("\n");
        assert!(differences.is_empty(), "{when}, with {}:\n{differences}", self.flags);
    }
}
