//! The Azure deployment: the module's settings, the packaged apps and the SDK's replay, on Azurite.
//! `make test-azure` builds the functions, installs the tools, and runs these.

mod catalog;
mod cloud;
mod module;
mod package;

use std::collections::BTreeSet;

use lakewright_core::hosted::{Failure, Metric};
use lakewright_tests::cli::Output;
use lakewright_tests::deployment::{self, Deployment};
use serde_json::{Value, json};

use self::cloud::{Azure, SWEEP_SATURDAY};
use self::package::root;

const PEOPLE: &str = "crm.people";

#[test]
fn the_story_of_every_cloud_holds() {
    let azure = Azure::deploy();
    deployment::run_all(&azure);
    let state = azure.tell(json!("look"));
    assert_eq!(state["most_at_once"], 2, "steps share an instance, up to the module's limit");
    assert_eq!(azure.scratch_entries(), 0, "a step left scratch files");
    for word in ["\"Blocked\":1", "\"LagSeconds\":", "\"next\":\"stop\""] {
        assert!(state["log"].as_str().unwrap().contains(word), "the alerts look for {word}");
    }
}

#[test]
fn timers_catch_up_on_lost_events_and_sweep_every_other_saturday() {
    let azure = Azure::deploy();
    azure.put("crm/people/1.csv", b"id,name,age\n1,Ada,36\n");
    azure.tell(json!({"fire": "catch_up", "time": 0}));
    azure.wait_until_quiet();
    assert!(azure.read(PEOPLE).iter().all(|(_, rows)| rows == &["1|Ada|36"]));

    let sweeps = [0, 1, 2, 3].map(|week| {
        azure.tell(json!({"fire": "start_sweep", "time": SWEEP_SATURDAY + week * 7 * 86_400}));
        azure.tell(json!("drain"))["started"]["orphan_sweep"].clone()
    });
    assert_eq!(sweeps, [1, 1, 2, 2]);
}

#[test]
fn the_doctor_checks_a_new_deployment_under_its_own_identity() {
    let response = Azure::deploy().tell(json!({"post": "doctor"}))["response"].clone();
    let text = response["body"].to_string();
    assert!(
        response["status"] == 200 && text.contains("landing zone") && text.contains("ranged copy"),
        "{response}"
    );
}

#[test]
fn errors_keep_their_kind_across_the_process_border() {
    let azure = Azure::deploy();
    let error = azure.ask(json!({"deliver": "no event"}))["error"].clone();
    assert!(error.as_str().unwrap().contains("not an Event Grid event"), "{error}");

    // Another engine's commit is a lasting failure: one attempt, an alert, and an instance that waits.
    azure.drop_file("crm/people/1.csv", b"id,name,age\n1,Ada,36\n");
    azure.wait_until_quiet();
    let before = azure.tell(json!("look"))["started"]["stage"].as_u64().unwrap();
    let (path, commit) =
        ("crm/people/_delta_log/00000000000000000001.json", r#"{"commitInfo":{}}"#);
    let mode = lakewright_core::storage::PutMode::Create;
    azure.lake().storage.put(path, commit.into(), mode).map(drop).unwrap();
    azure.drop_file("crm/people/2.csv", b"id,name,age\n2,Bo,41\n");
    let state = azure.tell(json!("drain"));
    assert_eq!(state["started"]["stage"], before + 1);
    assert_eq!(state["instances"]["sync-crm.people"][0], "Running");
    let line = state["log"].as_str().unwrap().lines().find(|line| line.contains("gave_up"));
    let line: Value = serde_json::from_str(line.unwrap()).unwrap();
    assert_eq!([&line["table"], &line["error"]], [PEOPLE, "Lakewright.Failed"]);
}

#[test]
fn the_orchestrators_hold_at_scale_and_in_races() {
    let mut python = package::python();
    python.args(["-m", "unittest", "functions_host.test_orchestrators"]);
    python.env("PACKAGE", package::unpacked("steps")).envs(module::default().settings("steps"));
    let output = Output::of(&mut python);
    assert_eq!(output.code, Some(0), "{}", output.stderr);
}

#[test]
fn the_host_would_index_these_functions_and_bindings() {
    let activity = json!([{"direction": "IN", "type": "activityTrigger", "name": "request"}]);
    let flow = json!([{"direction": "IN", "type": "orchestrationTrigger", "name": "context"}]);
    let client = json!({"direction": "IN", "type": "durableClient", "name": "client"});
    let timer = |setting: &str| {
        let schedule = format!("%LAKEWRIGHT_{setting}_SCHEDULE%");
        json!([client, {"direction": "IN", "type": "timerTrigger", "name": "timer", "schedule": schedule}])
    };
    let module = module::default();
    let queue = json!({
        "direction": "IN",
        "type": "queueTrigger",
        "name": "message",
        "queueName": module.subscription()["storage_queue_endpoint"][0]["queue_name"],
        "connection": "LandingEvents",
    });
    let expected = json!({
        "stage": activity, "merge_file": activity, "commit": activity, "tables": activity,
        "compact": activity, "expire": activity, "orphan_sweep": activity,
        "sync_table": flow, "daily": flow, "sweep": flow,
        "trigger": [client, queue],
        "doctor": [
            {
                "direction": "IN", "type": "httpTrigger", "name": "request", "methods": ["POST"],
                "authLevel": "FUNCTION", "route": "doctor",
            },
            {"direction": "OUT", "type": "http", "name": "$return"},
        ],
        "catch_up": timer("CATCH_UP"), "start_daily": timer("DAILY"), "start_sweep": timer("SWEEP"),
    });
    assert_eq!(Azure::deploy().tell(json!("look"))["bindings"], expected);

    let settings = module.settings("steps");
    let schedule = |name| settings[&format!("LAKEWRIGHT_{name}_SCHEDULE")].as_str();
    let schedules = ["0 0 */1 * * *", "0 0 2 * * *", "0 0 5 * * 6"];
    assert_eq!(["CATCH_UP", "DAILY", "SWEEP"].map(schedule), schedules);
    let limit = "AzureFunctionsJobHost__extensions__durableTask__maxConcurrentActivityFunctions";
    assert_eq!(settings[limit], settings["LAKEWRIGHT_STEPS_PER_INSTANCE"]);
}

#[test]
fn the_module_writes_exactly_the_settings_that_the_code_reads() {
    let module = module::default();
    let written = |app| {
        let names = module.settings(app).into_keys();
        names.filter(|name| name.starts_with("LAKEWRIGHT_")).collect::<BTreeSet<_>>()
    };
    let code = source("functions/azure/app") + &source("functions/azure/src");
    assert_eq!(written("steps"), words_after("LAKEWRIGHT_", &code));
    // The catalog's own test starts it with these alone.
    assert!(written("catalog").iter().eq([
        "LAKEWRIGHT_LAKE",
        "LAKEWRIGHT_SIGNING_KEY_REF",
        "LAKEWRIGHT_STATUS_PAGE"
    ]));
}

#[test]
fn the_orchestrators_and_alerts_use_names_that_the_steps_give() {
    let errors = words_after("Lakewright.", &source("statemachines/azure/orchestrators"));
    assert!(!errors.is_empty() && errors.iter().all(|it| Failure::NAMES.contains(&it.as_str())));
    let metrics = [Metric::Blocked, Metric::LagSeconds, Metric::CatalogsBehind]
        .map(|it| format!("metrics.{}", it.name()));
    assert_eq!(words_after("metrics.", &source("infra/azure")), BTreeSet::from(metrics));
}

/// The text of the files directly in `folder`.
fn source(folder: &str) -> String {
    let entries = std::fs::read_dir(root().join(folder)).unwrap();
    entries.filter_map(|entry| std::fs::read_to_string(entry.unwrap().path()).ok()).collect()
}

/// Each with its `prefix`.
fn words_after(prefix: &str, text: &str) -> BTreeSet<String> {
    let word = |rest: &str| {
        let mut words = rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        format!("{prefix}{}", words.next().unwrap())
    };
    text.split(prefix).skip(1).map(word).collect()
}
