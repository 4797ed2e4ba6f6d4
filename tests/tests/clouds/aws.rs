//! `make test-aws`: one deployment on the emulator, and all that is asked of it.

use std::collections::BTreeSet;
use std::fs;

use lakewright_core::storage::PutMode;
use lakewright_tests::aws::{Aws, Release};
use lakewright_tests::cli::paths;
use lakewright_tests::deployment::{self, Deployment};
use lakewright_tests::http::send;
use serde_json::{Value, json};

/// What a role may do and these runs do not show, and when it would.
const UNSEEN: [(&str, &str); 8] = [
    ("logs:", "Lambda itself writes the logs"),
    ("sqs:", "Lambda itself polls the queue, and sends dead letters"),
    ("s3:AbortMultipartUpload", "a large upload fails"),
    ("glue:Create", "this step is the first to publish a table"),
    ("glue:UpdateTable", "stage finds that Glue lags"),
    ("glue:Delete", "this step finishes publishing a drop"),
    ("glue:GetTables", "this step finishes publishing a drop"),
    ("glue:GetDatabase", "this step finishes publishing a drop"),
];

#[test]
fn a_deployed_lake_looks_after_itself() {
    let mut aws = Aws::deploy(&Release::current(), &[("landing_retention", "0s")]);
    deployment::run_all(&aws);
    logs_name_the_run_and_carry_metrics(&aws);
    the_doctor_passes_under_the_role_of_stage(&aws);
    a_large_batch_is_merged_in_groups(&aws);
    aws.emulator.call("events", "DisableRule", json!({"Name": "test-landing"}));
    the_timer_catches_up_and_a_backlog_outlasts_an_execution(&aws);
    the_sweep_rests_every_other_week(&aws);
    a_broken_table_stops_no_other_tables_maintenance(&aws);
    roles_allow_what_the_functions_do_and_no_more(&aws);
    the_status_page_is_served_once_a_variable_asks_for_it(&mut aws);
    destroying_the_deployment_keeps_the_tables(&aws);
}

fn logs_name_the_run_and_carry_metrics(aws: &Aws) {
    let parse =
        |call: &Value| serde_json::from_str::<Value>(call["log"].as_str().unwrap()).unwrap();
    let lines: Vec<_> = ["stage", "commit"].iter().flat_map(|it| aws.calls(it)).collect();
    let lines: Vec<_> = lines.iter().map(parse).collect();
    assert!(lines.iter().all(|line| line["table"].is_string() && line["run"] != ""));
    for metric in ["RowsInserted", "RowsUpdated", "RowsDeleted", "LagSeconds", "Blocked"] {
        assert!(
            lines.iter().any(|it| it[metric].is_u64() && it["Deployment"] == "test"),
            "{metric}"
        );
    }
}

fn the_doctor_passes_under_the_role_of_stage(aws: &Aws) {
    assert!(aws.output("doctor_command").contains(r#"{"action":"doctor"}"#));
    let diagnosis = aws.emulator.invoke("test-stage", r#"{"action":"doctor"}"#);
    let checks = diagnosis["checks"].as_array().unwrap_or_else(|| panic!("{diagnosis}"));
    let is_ok = |name: &str| checks.iter().any(|it| it["name"] == name && it["outcome"] == "ok");
    let wanted = ["delete", "lifecycle rules", "landing events", "vending", "Glue"];
    assert!(diagnosis["ok"] == true && wanted.into_iter().all(is_ok), "{diagnosis:#}");
}

fn a_large_batch_is_merged_in_groups(aws: &Aws) {
    let csv = |step, text: &str| {
        let rows = (0..4_000).step_by(step).map(|id| format!("{id},{text}{}\n", noise(id)));
        format!("id,note\n{}", rows.collect::<String>())
    };
    // Small data files share their tasks, so it takes the slices of a load to make many.
    let settings = b"key = ['id']\ntarget_file_size = '5KB'\npiece_size = '1KB'";
    aws.drop_file("wide/many/_table.toml", settings);
    aws.drop_file("wide/many/1.csv", csv(1, "old").as_bytes());
    aws.wait_until_quiet();
    let is_grouped = |run: &Value| aws.history(run).contains("Merge in groups");
    assert!(aws.executions("sync").iter().take(2).any(is_grouped));
    aws.drop_file("wide/many/2.csv", csv(10, "new").as_bytes());
    aws.wait_until_quiet();
    let row = |id| format!("{id}|{}{}", if id % 10 == 0 { "new" } else { "old" }, noise(id));
    aws.assert_rows("wide.many", (0..4_000).map(row));
}

fn noise(id: u128) -> String {
    let mixed = (id + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835);
    (2..6).map(|power| format!("{:032x}", mixed.wrapping_pow(power))).collect()
}

/// No event is delivered, and a file lands during each commit step. Every batch is a load, since a
/// small one would take no such step.
fn the_timer_catches_up_and_a_backlog_outlasts_an_execution(aws: &Aws) {
    let (gate, held) = (aws.emulator.path("gate"), aws.emulator.path("held"));
    let land = |id| aws.drop_file(&format!("a/feed/{id}.csv"), format!("id\n{id}\n").as_bytes());
    aws.drop_file("a/feed/_table.toml", b"key = ['id']\npiece_size = '1B'");
    land(0);
    fs::write(&gate, "").unwrap();
    let before = aws.executions("sync").len();
    aws.emulator.fire("test-catch-up", "");
    for id in 1..10 {
        aws.emulator.wait_for("a commit", || held.exists());
        land(id);
        if id == 9 {
            fs::remove_file(&gate).unwrap();
        }
        fs::remove_file(&held).unwrap();
    }
    aws.wait_until_quiet();
    let runs = aws.executions("sync");
    let is_of_feed = |run: &&Value| aws.history(run).contains("a.feed");
    assert!(runs[..runs.len() - before].iter().filter(is_of_feed).count() > 1, "none went on");
    aws.assert_rows("a.feed", (0..10).map(|id| id.to_string()));
}

fn the_sweep_rests_every_other_week(aws: &Aws) {
    let before = aws.calls("orphan-sweep").len();
    aws.emulator.fire("test-sweep", "2026-01-24T05:00:00Z");
    aws.wait_until_quiet();
    assert_eq!((aws.executions("sweep").len(), aws.calls("orphan-sweep").len()), (2, before));
}

fn a_broken_table_stops_no_other_tables_maintenance(aws: &Aws) {
    let storage = aws.lake().storage;
    let damaged = "a/broken/metadata/v1.metadata.json";
    storage.put(damaged, "{}".into(), PutMode::Create).map(drop).unwrap();
    let files = || storage.list("a/feed/data").unwrap().objects.len();
    assert!(files() > 1);
    aws.start_daily();
    let failures = aws.failures();
    assert!(matches!(&failures[..], [run] if aws.history(run).contains("not maintained")));
    assert_eq!(files(), 1);
}

/// The emulator has enforced each policy all along.
fn roles_allow_what_the_functions_do_and_no_more(aws: &Aws) {
    assert_no_request_was_denied(aws);
    let requests = aws.emulator.records("access.jsonl");
    let pair = |role: &Value, action: &Value| {
        (role.as_str().unwrap().to_owned(), action.as_str().unwrap().to_owned())
    };
    let used: BTreeSet<_> = requests.iter().map(|it| pair(&it["role"], &it["action"])).collect();
    let mut resources = aws.state["resources"].as_array().unwrap().iter();
    let policies =
        resources.find(|it| it["type"] == "aws_iam_role_policy" && it["name"] == "function");
    let mut granted = BTreeSet::new();
    for role in policies.unwrap()["instances"].as_array().unwrap() {
        let policy: Value =
            serde_json::from_str(role["attributes"]["policy"].as_str().unwrap()).unwrap();
        for statement in policy["Statement"].as_array().unwrap() {
            let actions = statement["Action"].as_array().unwrap().iter();
            granted.extend(actions.map(|action| pair(&role["index_key"], action)));
        }
    }
    assert_eq!(granted.iter().map(|(role, _)| role).collect::<BTreeSet<_>>().len(), 8);
    let is_explained = |action: &str| UNSEEN.iter().any(|(start, _)| action.starts_with(start));
    let needless: Vec<_> = granted.difference(&used).filter(|it| !is_explained(&it.1)).collect();
    assert!(needless.is_empty(), "granted, and never used: {needless:?}");
}

/// To name the bad cell, the catalog function must read a landing file under its own role.
fn the_status_page_is_served_once_a_variable_asks_for_it(aws: &mut Aws) {
    aws.drop_file("CRM/People/2026/d.csv", b"id,name,age\n4,Di,<b>old</b>\n");
    let pages = [
        ("/", "crm.people"),
        ("/tables/crm.people", "&lt;b&gt;old"),
        ("/metrics", "lakewright_table_blocked{table=\"crm.people\"} 1"),
    ];
    for (path, _) in pages {
        assert_eq!(aws.browse(path).status, 401, "{path}");
    }

    aws.arguments["status_page"] = json!(true);
    aws.apply(&Release::current());
    for (path, wanted) in pages {
        let reply = aws.browse(path);
        let text = String::from_utf8_lossy(&reply.body);
        assert!(reply.status == 200 && text.contains(wanted), "{path}: {text}");
        let line = format!("GET {}{path}", aws.catalog_path());
        assert_eq!(send(aws.emulator.port, &line, &[], "").unwrap().status, 401, "{path}");
    }
    assert_no_request_was_denied(aws);
}

fn assert_no_request_was_denied(aws: &Aws) {
    let requests = aws.emulator.records("access.jsonl");
    assert_eq!(requests.iter().find(|request| request["denied"] == true), None);
}

fn destroying_the_deployment_keeps_the_tables(aws: &Aws) {
    let objects = || paths(&*aws.lake().storage, "");
    let before = objects();
    // The buckets and all that hangs on them. The provider takes minutes over each queue.
    let buckets = "-target=module.lake.aws_s3_bucket.this";
    let flags = ["destroy", "-auto-approve", "-refresh=false", "-parallelism=20", buckets];
    let output = aws.terraform(&flags);
    assert!(output.stderr.contains("BucketNotEmpty"), "{}", output.stderr);
    assert!(!before.is_empty() && objects() == before);
}
