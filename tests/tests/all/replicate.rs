//! `replicate`, against a real PostgreSQL.

mod chaos;
mod columns;
mod rows;
mod set_up;
mod settings;

use lakewright_tests::cell::{self, Kind};
use lakewright_tests::cli::{Cli, Output};
use lakewright_tests::postgres::Postgres;
use lakewright_tests::readers::TableReader;

/// Text that is too long to lie in its row, and that does not compress.
const TOASTED: &str = "(SELECT string_agg(md5(random()::text), '') FROM generate_series(1, 300))";
const HISTORY_COLUMNS: [&str; 3] = ["_valid_from", "_valid_to", "_is_current"];

struct Pair {
    database: Postgres,
    cli: Cli,
}

type Row = Vec<Option<String>>;

/// How the manual says that a type is stored, and the SQL that prints a value, `{}`, as it is stored.
fn stored(sql_type: &str) -> (Kind, &'static str) {
    match sql_type {
        "boolean" => (Kind::Boolean, "{}::text"),
        "smallint" | "integer" | "bigint" | "oid" => (Kind::Integer, "{}::text"),
        "real" => (Kind::Float, "{}::text"),
        "double precision" => (Kind::Double, "{}::text"),
        "numeric(12,2)" | "numeric(14,2)" | "numeric(38,10)" | "price" => {
            (Kind::Decimal, "{}::text")
        }
        "bytea" => (Kind::Binary, "encode({}, 'hex')"),
        "date" => (
            Kind::Date,
            "CASE {} WHEN 'infinity' THEN '9999-12-31' WHEN '-infinity' THEN '0001-01-01' ELSE {}::text END",
        ),
        _ if sql_type.starts_with("timestamp") => (
            if sql_type.contains("without") { Kind::Timestamp } else { Kind::Instant },
            "CASE {} WHEN 'infinity' THEN '9999-12-31 23:59:59.999999' WHEN '-infinity' THEN '0001-01-01 00:00:00' ELSE {}::text END",
        ),
        _ if sql_type.starts_with("json") || sql_type.ends_with("[]") => {
            (Kind::Json, "to_json({})::text")
        }
        _ => (Kind::Text, "CASE WHEN {}::text IS NOT NULL THEN concat({}) END"),
    }
}

impl Pair {
    fn new(statements: &str) -> Self {
        let database = Postgres::start();
        database.run(statements);
        Self { database, cli: Cli::local() }
    }

    fn line(&self, flags: &str) -> String {
        format!("replicate {} {flags}", self.database.url("shop"))
    }

    #[track_caller]
    fn replicate(&self, flags: &str) -> Output {
        self.cli.ok(&self.line(flags))
    }

    /// Runs `statements`, replicates, and compares `table`. Says whether that was copied again.
    #[track_caller]
    fn follow(&self, table: &str, statements: &str) -> bool {
        self.database.run(statements);
        let output = self.replicate("");
        self.assert_equal(table, statements);
        output.stderr.contains("copied again")
    }

    /// Compares every cell of both formats with the database's. Of a history, the current versions count.
    #[track_caller]
    fn assert_equal(&self, table: &str, after: &str) {
        let columns = self.database.run(&format!(
            "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
             WHERE attrelid = '{table}'::regclass AND attnum > 0 AND NOT attisdropped AND attgenerated <> 'v'"
        ));
        let columns = Vec::from_iter(columns.iter().map(|line| line.rsplit_once('|').unwrap()));
        let printed =
            columns.iter().map(|(name, ty)| stored(ty).1.replace("{}", &format!("\"{name}\"")));
        let lines = self.database.run(&format!(
            "SET IntervalStyle = iso_8601; SET TimeZone = UTC; SET DateStyle = ISO; SET bytea_output = hex;
             SET extra_float_digits = 3; SELECT to_json(ARRAY[{}]) FROM {table}",
            Vec::from_iter(printed).join(", ")
        ));
        let in_order = |rows: &mut dyn Iterator<Item = Row>| {
            let normal = |(cell, (_, ty)): (Option<String>, &(_, &str))| {
                Some(stored(ty).0.normalize(&cell?))
            };
            let mut rows: Vec<Row> =
                rows.map(|row| row.into_iter().zip(&columns).map(normal).collect()).collect();
            rows.sort();
            rows
        };
        let expected = in_order(&mut lines.iter().map(|line| serde_json::from_str(line).unwrap()));
        for reader in TableReader::BOTH {
            let batch = self.cli.read(reader, &format!("public.{table}")).rows().batch;
            let schema = batch.schema();
            let names =
                schema.fields().iter().filter(|it| !HISTORY_COLUMNS.contains(&it.name().as_str()));
            assert_eq!(names.count(), columns.len(), "{reader:?} after {after}: {schema}");
            let arrays = Vec::from_iter(columns.iter().map(|(name, ty)| {
                let array = batch.column_by_name(&name.replace(' ', "_")).expect(name);
                let is_right =
                    stored(ty).0.is_stored_as(array.data_type(), reader == TableReader::PyIceberg);
                assert!(is_right, "{name} is {} after {after}", array.data_type());
                array
            }));
            let flags = batch.column_by_name(HISTORY_COLUMNS[2]);
            let rows = (0..batch.num_rows())
                .filter(|row| flags.is_none_or(|it| cell::text(it, *row).unwrap() == "true"));
            let found = in_order(
                &mut rows.map(|row| arrays.iter().map(|it| cell::text(it, row)).collect()),
            );
            for (found, expected) in found.iter().zip(&expected) {
                for ((cell, wanted), (name, _)) in found.iter().zip(expected).zip(&columns) {
                    let [cell, wanted, id] =
                        [cell, wanted, &expected[0]].map(|it| format!("{it:?}"));
                    assert!(
                        cell == wanted,
                        "{reader:?}: {table}.{name} of {id} is {cell:.200}, not {wanted:.200}, after {after}"
                    );
                }
            }
            assert_eq!(
                found.len(),
                expected.len(),
                "{reader:?}: the rows of {table} after {after}"
            );
        }
    }
}
