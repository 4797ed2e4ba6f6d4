//! The table equals its source, whatever the values and however they change.

use std::io::Write;

use lakewright_tests::cli::Cli;
use lakewright_tests::services::Backend;

use super::{Pair, TOASTED};

#[rustfmt::skip]
const COLUMNS: &[(&str, &[&str])] = &[
    ("boolean", &["true", "false"]),
    ("smallint", &["-32768", "32767"]),
    ("integer", &["-2147483648", "0"]),
    ("bigint", &["-9223372036854775808", "9223372036854775807"]),
    ("oid", &["4294967295"]),
    ("real", &["-3.4028235e38", "1e-45", "0.1", "NaN", "-Infinity", "-0"]),
    ("double precision", &["1.7976931348623157e308", "5e-324", "0.30000000000000004", "NaN", "Infinity"]),
    ("numeric(12,2)", &["-9999999999.99", "0", "0.01"]),
    ("numeric(38,10)", &["-9999999999999999999999999999.9999999999", "0.0000000001"]),
    ("numeric", &["1.50", "1e60", "0.000000000000000000000000000000000000000001", "NaN", "-Infinity"]),
    ("numeric(50,5)", &["-999999999999999999999999999999999999999999999.99999"]),
    ("money", &["-1234.56"]),
    ("price", &["12.345"]),
    ("text", &["", "NULL", r"\N", "a\tb\r\nc\\\u{8}\u{b}\u{c}", "Zo\u{eb} \u{1f600}", " 007 "]),
    ("char(5)", &["ab"]),
    ("bytea", &["", r"\x00ff5c0a"]),
    ("uuid", &["123e4567-e89b-12d3-a456-426614174000"]),
    ("mood", &["so so"]),
    ("date", &["0001-01-01", "2024-02-29", "infinity", "-infinity"]),
    ("timestamp", &["1969-12-31 23:59:59.999999", "infinity", "-infinity"]),
    ("timestamptz", &["2024-03-31 02:30:00+05:45", "1800-01-01 00:00:00.5+00", "infinity"]),
    ("time", &["24:00:00", "00:00:00.000001"]),
    ("timetz", &["10:00:00+02"]),
    ("interval", &["1 year -2 days 03:04:05.6"]),
    ("json", &["{ \"a\": [1, 2.50, 12345678901234567890123] }", "\"text\"", "null"]),
    ("jsonb", &[r#"{"b": "\u00e9\n", "a": {}}"#, "1"]),
    ("xml", &["<a>b</a>"]),
    ("inet", &["10.0.0.1", "::1/64"]),
    ("varbit", &["0101", ""]),
    ("int4range", &["[1,5)", "empty"]),
    ("point", &["(1.5,-2)"]),
    ("pair", &["(1,\"a b\")", "(,)"]),
    ("integer[]", &["{}", "{1,NULL,-3}", "{{1,2},{3,4}}", "[0:1]={5,6}"]),
    ("text[]", &[r#"{"a,b","q\"\\",NULL,"NULL","","{}"}"#]),
    ("numeric[]", &["{1.50,NaN,1e-20}"]),
    ("boolean[]", &["{t,f,NULL}"]),
    ("mood[]", &["{sad,\"so so\"}"]),
    ("jsonb[]", &[r#"{"{\"a\": 1}",2}"#]),
    ("box[]", &["{(1,1),(0,0);(2,2),(1,1)}"]),
];

#[test]
fn every_common_type_is_the_same_in_the_snapshot_and_in_the_stream() {
    let declared =
        COLUMNS.iter().zip(0..).map(|((ty, _), number)| format!(", \"c {number}\" {ty}"));
    let pair = Pair::new(&format!(
        "CREATE TYPE mood AS ENUM ('sad', 'so so'); CREATE TYPE pair AS (a int, b text);
         CREATE DOMAIN price AS numeric(8,3);
         CREATE TABLE kinds (id int PRIMARY KEY {}, twice int GENERATED ALWAYS AS (2 * id) STORED);
         ALTER ROLE shop SET DateStyle = 'SQL, DMY'; ALTER ROLE shop SET TimeZone = 'Asia/Tokyo';
         ALTER ROLE shop SET bytea_output = escape; ALTER ROLE shop SET extra_float_digits = -3",
        String::from_iter(declared)
    ));
    let insert = |first_id: usize| {
        let row = |row: usize| {
            let quoted =
                |values: &[&str]| values.get(row).map_or(", NULL".into(), |it| format!(", '{it}'"));
            format!(
                "({}{})",
                first_id + row,
                String::from_iter(COLUMNS.iter().map(|(_, it)| quoted(it)))
            )
        };
        format!("INSERT INTO kinds VALUES {}", Vec::from_iter((0..7).map(row)).join(", "))
    };
    pair.database.run(&insert(0));
    let warnings = pair.replicate("").stderr;
    assert!(
        warnings.contains("infinity is stored as") && warnings.contains("first index"),
        "{warnings}"
    );
    pair.assert_equal("kinds", "the snapshot");
    assert!(!pair.follow("kinds", &insert(10)));
    assert!(!pair.follow("kinds", "UPDATE kinds SET id = id + 100"));
}

#[test]
fn a_year_before_christ_or_after_9999_keeps_its_day() {
    let pair = Pair::new(
        "CREATE TABLE days (id int PRIMARY KEY, day date, at timestamptz);
         INSERT INTO days VALUES (1, '0044-03-15 BC', '0001-12-31 10:00:00.5+00 BC'), (2, '10000-01-01', '20000-01-01')",
    );
    pair.replicate("");
    let query = "SELECT day - make_date(1970, 1, 1), epoch_us(\"at\") FROM public.days ORDER BY id";
    let expected = pair.database.run(
        "SELECT concat(day - '1970-01-01', ',', (extract(epoch FROM at) * 1000000)::bigint) FROM days ORDER BY id",
    );
    assert_eq!(pair.cli.csv(&format!("query '{query}'")), expected);
}

#[test]
fn large_values_that_are_not_sent_survive_updates_and_changes_of_key() {
    for (identity, history) in
        [("DEFAULT", false), ("DEFAULT", true), ("FULL", false), ("USING INDEX by_code", false)]
    {
        let pair = Pair::new(&format!(
            "CREATE TABLE docs (id int PRIMARY KEY, code int NOT NULL, body text, raw bytea, n int);
             CREATE UNIQUE INDEX by_code ON docs (code) INCLUDE (n); ALTER TABLE docs REPLICA IDENTITY {identity};
             INSERT INTO docs SELECT i, i, {TOASTED} || i, ({TOASTED} || i)::bytea FROM generate_series(1, 6) i"
        ));
        pair.replicate("");
        pair.cli.ok(&format!("alter public.docs --set keep_history={history}"));
        let statements = format!(
            "UPDATE docs SET n = 1; UPDATE docs SET id = 10, code = 10 WHERE id = 1;
             UPDATE docs SET id = 1, code = 1 WHERE id = 2; DELETE FROM docs WHERE id = 3;
             BEGIN; INSERT INTO docs VALUES (7, 7, {TOASTED}); UPDATE docs SET id = 3, code = 3 WHERE id = 7;
             UPDATE docs SET n = 2 WHERE id = 3; COMMIT; UPDATE docs SET body = NULL WHERE id = 4"
        );
        assert!(!pair.follow("docs", &statements), "{identity}");
        let refill = "TRUNCATE docs; INSERT INTO docs VALUES (4, 4, 'anew')";
        assert!(!pair.follow("docs", &format!("UPDATE docs SET n = 3; {refill}")), "{identity}");
        assert!(!pair.follow("docs", "TRUNCATE docs"), "{identity}");
    }
}

#[test]
fn a_partitioned_table_is_one_table_and_follows_what_the_log_does_not_say() {
    let partition = |name: &str, from: u32| {
        format!("CREATE TABLE {name} PARTITION OF sales FOR VALUES FROM ({from}) TO ({from} + 10)")
    };
    let pair = Pair::new(&format!(
        "CREATE TABLE sales (id int PRIMARY KEY, note text) PARTITION BY RANGE (id); {}; {};
         INSERT INTO sales VALUES (1, {TOASTED}), (2, 'b'), (11, 'c')",
        partition("first", 0),
        partition("second", 10)
    ));
    pair.replicate("");
    assert!(!pair.follow("sales", "UPDATE sales SET id = 12 WHERE id = 1"));
    assert!(!pair.follow("sales", &partition("third", 20)));
    assert!(!pair.follow("sales", "INSERT INTO sales VALUES (21, 'd')"));
    for statements in [
        "CREATE TABLE loaded (note text, id int PRIMARY KEY); INSERT INTO loaded VALUES ('e', 31);
         ALTER TABLE sales ATTACH PARTITION loaded FOR VALUES FROM (30) TO (40)",
        "ALTER TABLE sales ADD rank int DEFAULT 7",
        "TRUNCATE first",
        "ALTER TABLE sales DETACH PARTITION second; DROP TABLE second",
        &format!("{}; INSERT INTO sales VALUES (41); DROP TABLE brief", partition("brief", 40)),
    ] {
        assert!(pair.follow("sales", statements), "{statements}");
    }
    assert_eq!(pair.cli.json("tables").as_array().unwrap().len(), 1);
}

#[test]
fn a_new_table_has_the_rows_of_a_transaction_that_was_open_while_it_was_published() {
    let pair =
        Pair::new("CREATE TABLE one (id int PRIMARY KEY); CREATE TABLE _two (id int PRIMARY KEY)");
    pair.replicate("--tables public.one");
    let mut open =
        pair.database.open("BEGIN; INSERT INTO _two VALUES (1); SELECT pg_advisory_lock(1)");
    let wait_for = |query: &str| while pair.database.run(query).is_empty() {};
    wait_for("SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND objid = 1");
    let mut run = pair.cli.command(&pair.line("--tables public.*")).spawn().unwrap();
    wait_for(
        "SELECT 1 FROM pg_stat_activity WHERE application_name = 'lakewright' AND query ~ 'snapshot_xmin'",
    );
    writeln!(open.stdin.as_mut().unwrap(), "INSERT INTO _two VALUES (2); COMMIT;").unwrap();
    assert!(open.wait().unwrap().success() && run.wait().unwrap().success());
    assert_eq!(pair.cli.rows("public._two"), ["1", "2"]);
}

#[test]
fn a_transaction_larger_than_memory_is_applied_on_a_bucket() {
    let mut pair = Pair::new("CREATE TABLE wide (id int PRIMARY KEY, body text)");
    pair.cli = Cli::new(Backend::S3);
    pair.replicate("");
    pair.database.run(
        "BEGIN; INSERT INTO wide SELECT i, repeat(md5(i::text), 50) FROM generate_series(1, 15000) i;
         DELETE FROM wide WHERE id % 100 <> 0; COMMIT",
    );
    let reports = pair.cli.json(&pair.line("--memory-limit 16MB"));
    assert!(reports[0]["landed_files"].as_u64().unwrap() > 10, "{reports}");
    pair.assert_equal("wide", "a large transaction");
    assert_eq!(
        pair.cli.objects("_lakewright/replica-landing"),
        ["_lakewright/replica-landing/public/wide/_replica"]
    );
}
