//! PostgreSQL leaves a large value out of the log when an update does not change it. Debezium
//! sends a placeholder there, which it spells differently for each type.

use crate::database::{Database, Engine};
use crate::debezium::{Debezium, WITH_SCHEMA, WITHOUT_SCHEMA};
use crate::recording::Recording;
use crate::replica::{BY_POSITION, Expected, Replica, Selected};
use lakewright_tests::cell::Kind::{self, Binary, Json, Text};

/// A column's name, type and kind, and a value of over 2 kB that differs with the number `n`.
type Large = (&'static str, &'static str, Kind, &'static str);

const HAS_A_PLACEHOLDER: [Large; 11] = [
    ("words", "text", Text, "repeat('é' || n, 1000)"),
    ("bytes", "bytea", Binary, "decode(repeat('00ff0' || n, 1000), 'hex')"),
    ("doc", "json", Json, "json_build_object('k', repeat('x' || n, 1500))"),
    ("binary_doc", "jsonb", Json, "jsonb_build_object('k', repeat('x' || n, 1500))"),
    ("tree", "xml", Text, "xmlelement(name a, repeat('x' || n, 1500))"),
    ("pairs", "hstore", Json, "hstore('k', repeat('x' || n, 1500))"),
    ("texts", "text[]", Json, "array_fill('x' || n, '{600}')"),
    ("shorts", "varchar(9)[]", Json, "array_fill('x' || n, '{600}')"),
    ("i32s", "integer[]", Json, "array_fill(n, '{600}')"),
    ("i64s", "bigint[]", Json, "array_fill(n, '{600}')"),
    ("guids", "uuid[]", Json, "array_fill(md5(n::text)::uuid, '{200}')"),
];

/// These have a placeholder too, but their items need a schema.
const HAS_ENCODED_ITEMS: [Large; 3] = [
    ("days", "date[]", Json, "array_fill(date '2024-03-04' + n, '{600}')"),
    ("docs", "jsonb[]", Json, "array_fill(jsonb_build_object('n', n), '{200}')"),
    ("blobs", "bytea[]", Json, "array_fill(int4send(n), '{400}')"),
];

/// For these, Debezium sends a NULL that nothing tells from a real one.
const HAS_NO_PLACEHOLDER: [Large; 3] = [
    ("i16s", "smallint[]", Json, "array_fill(n, '{1200}')"),
    ("flags", "boolean[]", Json, "array_fill(n = 1, '{2400}')"),
    ("prices", "numeric(12,2)[]", Json, "array_fill(n + 0.5, '{300}')"),
];

/// Rows 1 to 3 are in the snapshot.
fn articles(columns: &[Large]) -> Database {
    let database = Database::start(Engine::Postgres);
    // EXTERNAL rules out compression, which would keep these values in the row.
    let define = |(name, sql_type, ..): &Large| format!(", {name} {sql_type} STORAGE EXTERNAL");
    let definitions: String = columns.iter().map(define).collect();
    database.run(&format!(
        "CREATE EXTENSION hstore;
         CREATE TABLE articles (id integer PRIMARY KEY, views integer{definitions});
         {}; {}; {}",
        insert(columns, 1),
        insert(columns, 2),
        insert(columns, 3),
    ));
    database
}

fn insert(columns: &[Large], id: u32) -> String {
    let values: String = columns.iter().map(|(.., value)| format!(", {value}")).collect();
    format!("INSERT INTO articles SELECT n, 0{values} FROM (VALUES ({id})) AS given(n)")
}

fn selected(columns: &[Large]) -> Vec<Selected> {
    let select = |&(name, sql_type, kind, _): &Large| {
        let expression = match kind {
            Binary => format!("encode({name}, 'hex')"),
            Json if sql_type == "bytea[]" => {
                format!("(SELECT json_agg(encode(item, 'base64')) FROM unnest({name}) AS item)")
            }
            Json => format!("to_json({name})"),
            _ => name.to_owned(),
        };
        (name.to_owned(), kind, expression)
    };
    columns.iter().map(select).chain([("views".into(), Kind::Integer, "views".into())]).collect()
}

fn keep_unchanged_values(columns: &[Large], properties: &[(&str, &str)], flags: &str) {
    let database = articles(columns);
    let debezium = Debezium::start(&database);
    let mut recording = Recording::new(debezium.connect(properties), "articles");
    let mut step = |name, statements: &str| {
        database.run(statements);
        recording.record(name, &selected(columns));
    };
    step("the snapshot", "SELECT 1");
    step("an update of a small column", "UPDATE articles SET views = 1 WHERE id = 1");
    let changed = "UPDATE articles SET words = repeat('new', 1000), doc = NULL WHERE id = 2;
        UPDATE articles SET views = 2 WHERE id = 2";
    step("an update of some large columns", changed);
    let inserted = format!("{}; UPDATE articles SET views = 4 WHERE id = 4", insert(columns, 4));
    step("an insert and its update", &inserted);
    // Debezium sends a delete, and an insert that holds placeholders.
    step("a new key", "UPDATE articles SET id = 30 WHERE id = 3");
    let moved = "UPDATE articles SET id = 10, words = 'short' WHERE id = 1;
        UPDATE articles SET id = 1 WHERE id = 4;
        UPDATE articles SET id = 11, views = 5 WHERE id = 10";
    step("a chain of new keys", moved);

    let [snapshot, update, ..] = &recording.steps[..] else { unreachable!() };
    let (full_size, size) = (snapshot.events[0].len(), update.events[0].len());
    assert!(size + 1000 * columns.len() < full_size, "the update lacks the large values");
    recording.assert_replays_in_batches(flags);
    recording.assert_replays_in_batches(&format!("{flags} {BY_POSITION}"));
}

#[test]
fn unchanged_values_stay_with_a_schema() {
    let columns = [&HAS_A_PLACEHOLDER[..], &HAS_ENCODED_ITEMS].concat();
    keep_unchanged_values(&columns, WITH_SCHEMA, "");
}

#[test]
fn unchanged_values_stay_without_a_schema() {
    let flags = "--column bytes:binary --column doc:json --column binary_doc:json \
        --column pairs:json";
    keep_unchanged_values(&HAS_A_PLACEHOLDER, WITHOUT_SCHEMA, flags);
}

/// The old row is gone by the time that the new one asks for its values.
#[test]
fn new_key_that_is_split_between_batches_loses_its_unchanged_values_with_a_warning() {
    let large = &HAS_A_PLACEHOLDER[..1];
    let database = articles(large);
    let debezium = Debezium::start(&database);
    let mut connector = debezium.connect(WITH_SCHEMA);
    database.run("UPDATE articles SET id = 30 WHERE id = 3");
    let events = connector.new_events("articles");
    let (up_to_the_delete, insert) = events.split_at(events.len() - 1);

    let replica = Replica::new("");
    replica.apply(up_to_the_delete);
    let warnings = replica.apply(insert);
    assert!(warnings.contains("those cells are NULL"), "{warnings}");
    let mut expected = Expected::read(&database, "articles", &selected(large));
    expected.rows.get_mut(&30).unwrap()[0] = None;
    replica.assert_equals(&expected, "after the new key");
}

#[test]
fn values_without_a_placeholder_need_a_full_replica_identity() {
    let database = articles(&HAS_NO_PLACEHOLDER);
    let columns = selected(&HAS_NO_PLACEHOLDER);
    let debezium = Debezium::start(&database);
    let mut recording = Recording::new(debezium.connect(WITH_SCHEMA), "articles");
    recording.record("the snapshot", &columns);

    database.run("ALTER TABLE articles REPLICA IDENTITY FULL; UPDATE articles SET views = 1");
    recording.record("an update with a full identity", &columns);

    database.run("ALTER TABLE articles REPLICA IDENTITY DEFAULT");
    database.run("UPDATE articles SET views = 2 WHERE id = 1");
    recording.record("an update with the default identity", &columns);
    let lost = recording.steps[2].expected.rows.get_mut(&1).unwrap();
    lost[..HAS_NO_PLACEHOLDER.len()].fill(None);

    recording.assert_replays_in_batches("");
}
