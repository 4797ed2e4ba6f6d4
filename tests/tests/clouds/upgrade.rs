//! `make test-upgrade`: release 0.1.0 is deployed to the emulator of AWS, and upgraded in the middle of
//! a run.

use std::fs;
use std::ops::Range;
use std::path::PathBuf;

use lakewright_core::steps;
use lakewright_tests::aws::{Aws, Release};
use lakewright_tests::deployment::Deployment;

/// It is append-only, so a file that was applied twice would show.
const EVENTS: &str = "log.events";
const ORDERS: &str = "shop.orders";
const PEOPLE: &str = "crm.people";
const ORDER_COUNT: u64 = 3_000;

#[test]
fn a_deployment_of_the_first_release_carries_on() {
    let checkout = std::env::var_os("LAKEWRIGHT_FIRST_RELEASE").expect("run make test-upgrade");
    let checkout = PathBuf::from(checkout);
    let mut aws = Aws::deploy(&Release { packages: checkout.join("packages"), checkout }, &[]);
    the_first_release_applies_files_and_refuses_one(&aws);
    a_run_spans_the_upgrade(&mut aws);
    old_files_are_not_applied_again(&aws);
    new_files_merge_into_the_old_tables(&aws);
    maintenance_keeps_the_rows(&aws);
}

fn the_first_release_applies_files_and_refuses_one(aws: &Aws) {
    assert!(!has_doctor(aws), "these are not the packages of 0.1.0");
    aws.drop_file("log/events/_table.toml", b"append = true");
    drop_events(aws, 0..2);
    drop_orders(aws, 1);
    aws.drop_file("crm/people/1.csv", b"id,name,age\n1,Ada,36\n");
    aws.wait_until_quiet();
    drop_orders(aws, 7);
    aws.drop_file("crm/people/2.csv", b"id,name,age\n2,Bo,old\n");
    aws.drop_file("crm/people/3.update.csv", b"id,age\n1,37\n");
    aws.wait_until_quiet();
    assert_events(aws, 0..2);
    assert_orders(aws, &[1, 7]);
    aws.assert_rows(PEOPLE, ["1|Ada|36".to_owned()]);
}

/// The old release has staged a batch, and its commit is held until the new one is deployed.
fn a_run_spans_the_upgrade(aws: &mut Aws) {
    let (gate, held) = (aws.emulator.path("gate"), aws.emulator.path("held"));
    fs::write(&gate, "").unwrap();
    drop_events(aws, 2..3);
    aws.emulator.wait_for("a commit", || held.exists());
    fs::remove_file(gate).unwrap();
    drop_events(aws, 3..4);
    aws.apply(&Release::current());
    assert!(has_doctor(aws), "the functions were not replaced");
    fs::remove_file(held).unwrap();
    aws.wait_until_quiet();
    assert_events(aws, 0..4);
}

fn old_files_are_not_applied_again(aws: &Aws) {
    let status = |table: &str| steps::status(&aws.lake(), &table.parse().unwrap()).unwrap();
    let versions = || [EVENTS, ORDERS, PEOPLE].map(|table| status(table).version.unwrap());
    let before = versions();
    for path in ["log/events/0.csv", "shop/orders/1.csv", "crm/people/1.csv"] {
        aws.repeat_event(path);
    }
    aws.emulator.fire("test-catch-up", "");
    aws.wait_until_quiet();
    assert_eq!(versions(), before);
    assert!(status(PEOPLE).blocked.unwrap().contains("2.csv"));
}

fn new_files_merge_into_the_old_tables(aws: &Aws) {
    drop_events(aws, 4..6);
    drop_orders(aws, 11);
    aws.drop_file("crm/people/2.csv", b"id,name,age\n2,Bo,41\n");
    aws.wait_until_quiet();
    assert_final_rows(aws);
}

fn maintenance_keeps_the_rows(aws: &Aws) {
    aws.start_daily();
    aws.wait_until_quiet();
    aws.start_sweep();
    aws.wait_until_quiet();
    assert_final_rows(aws);
}

/// Release 0.1.0 has no such action.
fn has_doctor(aws: &Aws) -> bool {
    aws.emulator.invoke("test-stage", r#"{"action":"doctor"}"#)["checks"].is_array()
}

/// A file for each of these events.
fn drop_events(aws: &Aws, ids: Range<u64>) {
    for id in ids {
        aws.drop_file(&format!("log/events/{id}.csv"), format!("id\n{id}\n").as_bytes());
    }
}

/// Upserts each order whose id is a multiple of `step`.
fn drop_orders(aws: &Aws, step: u64) {
    let ids = (0..ORDER_COUNT).filter(|id| id % step == 0);
    let rows: String = ids.map(|id| format!("{id},order {id} of file {step}\n")).collect();
    aws.drop_file(&format!("shop/orders/{step}.csv"), format!("id,note\n{rows}").as_bytes());
}

#[track_caller]
fn assert_events(aws: &Aws, ids: Range<u64>) {
    aws.assert_rows(EVENTS, ids.map(|id| id.to_string()));
}

/// `steps` are those of the files so far, in order.
#[track_caller]
fn assert_orders(aws: &Aws, steps: &[u64]) {
    let last_file = |id| steps.iter().rfind(|step| id % **step == 0).unwrap();
    let row = |id: u64| format!("{id}|order {id} of file {}", last_file(id));
    aws.assert_rows(ORDERS, (0..ORDER_COUNT).map(row));
}

#[track_caller]
fn assert_final_rows(aws: &Aws) {
    assert_events(aws, 0..6);
    assert_orders(aws, &[1, 7, 11]);
    aws.assert_rows(PEOPLE, ["1|Ada|37", "2|Bo|41"].map(str::to_owned));
}
