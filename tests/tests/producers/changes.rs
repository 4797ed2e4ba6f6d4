//! What happens to a table's rows and shape, and the order in which Debezium tells of it.

use serde_json::Value;

use crate::database::{Database, Engine};
use crate::debezium::{Debezium, Properties, WITH_SCHEMA, WITHOUT_SCHEMA};
use crate::recording::Recording;
use crate::replica::{BY_POSITION, Replica, Selected};
use lakewright_tests::cell::Kind;

const FLATTENED: Properties = &[
    ("transforms", "flatten"),
    ("transforms.flatten.type", "io.debezium.transforms.ExtractNewRecordState"),
    ("transforms.flatten.delete.tombstone.handling.mode", "rewrite"),
    ("transforms.flatten.replace.null.with.default", "false"),
    ("transforms.flatten.add.fields", "op"),
];

fn orders(engine: Engine) -> Database {
    let database = Database::start(engine);
    database.run(
        "CREATE TABLE orders (id integer PRIMARY KEY, state varchar(20));
         INSERT INTO orders VALUES (1, 'new'), (2, 'new'), (3, 'new'), (4, NULL)",
    );
    database
}

fn state() -> Vec<Selected> {
    vec![("state".into(), Kind::Text, "state".into())]
}

/// The `source` of each event but the tombstones. The events must have no schema.
fn sources(events: &[String]) -> Vec<Value> {
    let source = |event: &String| serde_json::from_str::<Value>(event).unwrap()["source"].take();
    events.iter().map(source).filter(|source| !source.is_null()).collect()
}

fn follow_every_kind_of_change(engine: Engine) {
    let database = orders(engine);
    let debezium = Debezium::start(&database);
    let mut recordings = [WITH_SCHEMA, WITHOUT_SCHEMA, FLATTENED]
        .map(|properties| Recording::new(debezium.connect(properties), "orders"));
    let mut columns = state();
    let mut step = |name, statements: &str, columns: &[Selected]| {
        database.run(statements);
        recordings.iter_mut().for_each(|recording| recording.record(name, columns));
    };

    step("the snapshot", "SELECT 1", &columns);
    let plain = "INSERT INTO orders VALUES (5, 'new'), (6, 'new'), (7, '');
        UPDATE orders SET state = 'paid' WHERE id IN (1, 4, 5);
        UPDATE orders SET state = NULL WHERE id = 2;
        DELETE FROM orders WHERE id IN (3, 6);
        INSERT INTO orders VALUES (3, 'back')";
    step("inserts, updates and deletes", plain, &columns);
    let new_keys = "UPDATE orders SET id = 10 WHERE id = 1;
        BEGIN;
        UPDATE orders SET id = 99 WHERE id = 2;
        UPDATE orders SET id = 2 WHERE id = 3;
        UPDATE orders SET id = 3 WHERE id = 99;
        COMMIT";
    step("a new key, and two keys swapped", new_keys, &columns);
    columns.push(("items".into(), Kind::Integer, "items".into()));
    let new_column = "UPDATE orders SET state = 'old shape' WHERE id = 5;
        ALTER TABLE orders ADD COLUMN items integer;
        ALTER TABLE orders ALTER COLUMN items SET DEFAULT 1;
        INSERT INTO orders VALUES (11, 'new', 3), (12, 'new', NULL), (13, 'new', DEFAULT);
        UPDATE orders SET items = 2 WHERE id = 10";
    step("an added column", new_column, &columns);
    let truncate = "INSERT INTO orders VALUES (14, 'before', 1);
        TRUNCATE orders;
        INSERT INTO orders VALUES (2, 'after', 5), (15, 'after', NULL)";
    step("a truncate between inserts", truncate, &columns);
    step("a truncate alone", "TRUNCATE orders", &columns);

    let [with_schema, without_schema, mut flattened] = recordings;
    for flags in ["", BY_POSITION] {
        with_schema.assert_replays_in_batches(flags);
        without_schema.assert_replays_in_batches(flags);
    }
    without_schema.assert_replays_event_by_event(BY_POSITION);
    // Debezium's transform drops truncates, which the last two steps are.
    flattened.steps.truncate(flattened.steps.len() - 2);
    flattened.assert_replays_in_batches("");
}

#[test]
fn postgres_key_changes_added_columns_and_truncates_are_followed() {
    follow_every_kind_of_change(Engine::Postgres);
}

#[test]
fn mysql_key_changes_added_columns_and_truncates_are_followed() {
    follow_every_kind_of_change(Engine::MySql);
}

/// Returns the positions of the streamed events.
fn follow_interleaved_transactions(engine: Engine) -> Vec<Value> {
    let database = orders(engine);
    let debezium = Debezium::start(&database);
    let mut recording = Recording::new(debezium.connect(WITHOUT_SCHEMA), "orders");
    recording.record("the snapshot", &state());

    let (mut slow, mut quick) = (database.session(), database.session());
    slow.run("BEGIN; UPDATE orders SET state = 'slow' WHERE id = 2");
    quick.run("BEGIN; UPDATE orders SET state = 'quick' WHERE id = 1");
    slow.run("INSERT INTO orders VALUES (5, 'slow')");
    quick.run("DELETE FROM orders WHERE id = 3; DELETE FROM orders WHERE id = 4; COMMIT");
    recording.record("the transaction that began second", &state());
    slow.run("UPDATE orders SET state = 'slow' WHERE id = 1");
    slow.run("INSERT INTO orders VALUES (3, 'slow'); COMMIT");
    quick.run("BEGIN; UPDATE orders SET state = 'undone' WHERE id = 1; ROLLBACK");
    recording.record("the transaction that began first", &state());

    for flags in ["", BY_POSITION] {
        recording.assert_replays_in_batches(flags);
        recording.assert_replays_event_by_event(flags);
    }
    let backwards = Replica::new(BY_POSITION);
    for step in recording.steps.iter().rev() {
        backwards.apply(&step.events);
    }
    backwards.assert_equals(&recording.steps[2].expected, "with the batches in reverse");
    recording.steps[1..].iter().flat_map(|step| sources(&step.events)).collect()
}

#[test]
fn postgres_interleaved_transactions_are_followed_though_the_lsn_falls() {
    let sources = follow_interleaved_transactions(Engine::Postgres);
    assert!(!sources.iter().map(|source| source["lsn"].as_u64().unwrap()).is_sorted());
}

#[test]
fn mysql_interleaved_transactions_are_followed() {
    follow_interleaved_transactions(Engine::MySql);
}

/// A new slot waits three times for the transactions that are open. One that begins during the
/// last wait and commits after it is streamed, with positions below the snapshot's.
#[test]
fn postgres_change_that_began_before_the_snapshot_outranks_it() {
    let database = orders(Engine::Postgres);
    let debezium = Debezium::start(&database);
    let begin = |statement: &str| {
        let mut session = database.session();
        let id = session.run(&format!("BEGIN; {statement}; SELECT pg_current_xact_id()")).remove(0);
        (session, id)
    };
    let mut open = begin("SET lock_timeout = 0");
    let connector = debezium.begin_to_connect(WITHOUT_SCHEMA);
    let change = "UPDATE orders SET state = 'paid' WHERE id = 1; DELETE FROM orders WHERE id = 2";
    for statement in ["SET lock_timeout = 0", change] {
        let waiters =
            format!("SELECT pid FROM pg_locks WHERE NOT granted AND transactionid = '{}'", open.1);
        connector.wait_until("the slot's wait", || !database.run(&waiters).is_empty());
        let (mut earlier, _) = std::mem::replace(&mut open, begin(statement));
        earlier.run("COMMIT");
    }
    connector.finish_snapshot();
    let mut recording = Recording::new(connector, "orders");
    recording.record("the snapshot", &state());
    open.0.run("COMMIT");
    recording.record("the transaction", &state());

    let first_lsn = |step: usize| sources(&recording.steps[step].events)[0]["lsn"].as_u64();
    assert!(first_lsn(1).unwrap() < first_lsn(0).unwrap());
    for flags in ["", BY_POSITION] {
        recording.assert_replays_in_batches(flags);
    }
}

fn follow_a_restart_that_repeats_events(engine: Engine) {
    let database = orders(engine);
    let debezium = Debezium::start(&database);
    let mut recording = Recording::new(debezium.connect(WITHOUT_SCHEMA), "orders");
    recording.record("the snapshot", &state());
    let offsets = recording.connector.offsets();
    database.run(
        "UPDATE orders SET state = 'paid' WHERE id = 1;
         INSERT INTO orders VALUES (5, 'new');
         DELETE FROM orders WHERE id = 2;
         UPDATE orders SET state = 'sent' WHERE id = 1;
         DELETE FROM orders WHERE id = 5;
         INSERT INTO orders VALUES (2, 'back');
         UPDATE orders SET id = 6 WHERE id = 3",
    );
    recording.record("the first delivery", &state());
    recording.connector.rewind(&offsets);
    database.run("UPDATE orders SET state = 'paid' WHERE id = 6");
    recording.record("the second delivery", &state());

    let [snapshot, first, second] = &recording.steps[..] else { unreachable!() };
    assert_eq!(second.events.len(), first.events.len() + 1, "every event comes twice");
    for flags in ["", BY_POSITION] {
        recording.assert_replays_in_batches(flags);
    }
    // With positions, the table does not go back in time even while the events are repeated.
    let replica = Replica::new(BY_POSITION);
    replica.apply(&[&snapshot.events[..], &first.events].concat());
    for event in second.events[..first.events.len()].chunks(1) {
        replica.apply(event);
        replica.assert_equals(&first.expected, &format!("after {event:?} came again"));
    }
}

#[test]
fn postgres_events_that_come_twice_change_nothing() {
    follow_a_restart_that_repeats_events(Engine::Postgres);
}

#[test]
fn mysql_events_that_come_twice_change_nothing() {
    follow_a_restart_that_repeats_events(Engine::MySql);
}
