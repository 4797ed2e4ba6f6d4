//! `infra/aws`, applied to the emulator.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use lakewright_core::catalog::Clients;
use lakewright_core::host::Host;
use lakewright_core::storage::{self, PutMode, StoreOptions};
use lakewright_core::table::Lake;
use serde_json::{Value, json};

use super::Emulator;
use crate::catalogs::iceberg_lines;
use crate::cli::{Output, lines};
use crate::deployment::{self, Deployment};
use crate::http::{Response, send};
use crate::readers::{Read, TableReader};
use crate::services::{S3_KEY_ID, S3_REGION, S3_SECRET};
use crate::tools::{isolate, tool};

const LANDING_BUCKET: &str = "test-landing-000000000000-us-east-1";
const QUEUE: &str = "000000000000/test-events";
/// An event takes a moment to reach the queue, where it first shows.
const QUIET_LOOKS: usize = 8;

/// What is deployed: the Terraform module of a checkout, and a folder of zips.
pub struct Release {
    pub checkout: PathBuf,
    pub packages: PathBuf,
}

impl Release {
    /// This checkout, with the packages that `make` has named.
    pub fn current() -> Self {
        let packages = std::env::var_os("LAKEWRIGHT_PACKAGES").expect("run make test-aws");
        let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().to_owned();
        Self { checkout, packages: packages.into() }
    }
}

/// A deployment named `test`.
pub struct Aws {
    pub emulator: Emulator,
    /// Terraform's state.
    pub state: Value,
    /// The module's arguments at the next [`Self::apply`], apart from its packages.
    pub arguments: Value,
    client_secret: String,
}

impl Aws {
    /// The module gets `variables` besides those that every test sets.
    pub fn deploy(release: &Release, variables: &[(&str, &str)]) -> Self {
        let emulator = Emulator::start(&release.packages.join("duckdb.zip"));
        let mut arguments = json!({
            "source": "./repository/infra/aws", "name": "test",
            "lake_prefix": "lake", "landing_prefix": "in", "glue": {},
            "retention": "0s", "orphan_min_age": "0s",
            "tables": deployment::tables(),
            "batch_window_seconds": 1,
        });
        variables.iter().for_each(|(name, value)| arguments[name] = json!(value));
        let mut aws =
            Self { emulator, state: Value::Null, arguments, client_secret: String::new() };
        aws.apply(release);
        let (_, secret) = Clients::of(&aws.lake()).create("reader", &[]).unwrap();
        aws.client_secret = secret.text().unwrap().to_owned();
        aws
    }

    /// Runs `terraform apply` with this release, on the state that the last one left.
    pub fn apply(&mut self, release: &Release) {
        self.arguments["packages"] = json!(release.packages);
        let root = json!({
            "provider": {"aws": {"s3_use_path_style": true, "max_retries": 2}},
            "module": {"lake": self.arguments},
            "output": {"lake": {"value": "${module.lake}"}},
        });
        fs::write(self.emulator.path("main.tf.json"), root.to_string()).unwrap();
        let link = self.emulator.path("repository");
        if link.is_symlink() {
            fs::remove_file(&link).unwrap();
        }
        std::os::unix::fs::symlink(&release.checkout, link).unwrap();
        let plugins = format!("-plugin-dir={}", tool("aws-provider/plugins").display());
        for arguments in [&["init", &plugins][..], &["apply", "-auto-approve", "-parallelism=20"]] {
            let output = self.terraform(arguments);
            assert_eq!(output.code, Some(0), "{}", output.stderr);
        }
        let state = fs::read(self.emulator.path("terraform.tfstate")).unwrap();
        self.state = serde_json::from_slice(&state).unwrap();
    }

    /// Every way to read the table gives these rows, in any order.
    #[track_caller]
    pub fn assert_rows(&self, table: &str, expected: impl IntoIterator<Item = String>) {
        let mut expected = Vec::from_iter(expected);
        expected.sort();
        for (reader, rows) in self.read(table) {
            assert!(rows == expected, "{reader} misreads {table}");
        }
    }

    pub fn terraform(&self, arguments: &[&str]) -> Output {
        let mut command = Command::new(tool("terraform/bin/terraform"));
        let proxy = format!("http://127.0.0.1:{}", self.emulator.port);
        isolate(&mut command, &self.emulator.path("")).envs(self.emulator.variables());
        command.envs([("HTTP_PROXY", &proxy), ("HTTPS_PROXY", &proxy)]);
        Output::of(command.env("CHECKPOINT_DISABLE", "1").args(arguments).arg("-no-color"))
    }

    pub fn output(&self, name: &str) -> &str {
        let outputs = &self.state["outputs"]["lake"]["value"];
        outputs.pointer(&format!("/{name}")).and_then(Value::as_str).unwrap()
    }

    /// Asks the catalog function for `path`, as a browser does once it has a client's password.
    pub fn browse(&self, path: &str) -> Response {
        let credentials = BASE64_STANDARD.encode(format!("reader:{}", self.client_secret));
        let headers = [("authorization", &*format!("Basic {credentials}"))];
        let line = format!("GET {}{path}", self.catalog_path());
        send(self.emulator.port, &line, &headers, "").unwrap()
    }

    /// Where the emulator serves the catalog function's URL.
    pub fn catalog_path(&self) -> String {
        let id = self.output("catalog_url").split(['/', '.']).nth(2).unwrap();
        format!("/_aws/lambda-url/{id}")
    }

    /// Those of `sync`, `daily` or `sweep`, newest first.
    pub fn executions(&self, machine: &str) -> Vec<Value> {
        let arn = self.output(&format!("state_machine_arns/{machine}"));
        let input = json!({"stateMachineArn": arn, "maxResults": 1000});
        let listed = self.emulator.call("states", "ListExecutions", input);
        listed["executions"].as_array().unwrap().clone()
    }

    pub fn history(&self, execution: &Value) -> String {
        let input = json!({"executionArn": execution["executionArn"], "maxResults": 1000});
        self.emulator.call("states", "GetExecutionHistory", input).to_string()
    }

    /// The calls of one function so far.
    pub fn calls(&self, function: &str) -> Vec<Value> {
        let calls = self.emulator.records("calls.jsonl").into_iter();
        calls.filter(|call| call["function"] == function).collect()
    }

    /// Waits until all is quiet, and returns the executions that did not succeed.
    pub fn failures(&self) -> Vec<Value> {
        let mut looks = 0;
        self.emulator.wait_for("quiet", || {
            let input = json!({"QueueUrl": self.queue_url(), "AttributeNames": ["All"]});
            let queue = &self.emulator.call("sqs", "GetQueueAttributes", input)["Attributes"];
            let is_quiet = queue["ApproximateNumberOfMessages"] == "0"
                && queue["ApproximateNumberOfMessagesNotVisible"] == "0"
                && self.all_executions().all(|it| it["status"] != "RUNNING");
            looks = if is_quiet { looks + 1 } else { 0 };
            looks == QUIET_LOOKS
        });
        self.all_executions().filter(|it| it["status"] != "SUCCEEDED").collect()
    }

    fn all_executions(&self) -> impl Iterator<Item = Value> {
        ["sync", "daily", "sweep"].into_iter().flat_map(|machine| self.executions(machine))
    }

    fn queue_url(&self) -> String {
        format!("http://127.0.0.1:{}/{QUEUE}", self.emulator.port)
    }
}

impl Deployment for Aws {
    fn drop_file(&self, path: &str, content: &[u8]) {
        let options = StoreOptions::new(self.emulator.variables());
        let landing = storage::open(self.output("landing_url"), &options).unwrap();
        landing.put(path, content.to_vec().into(), PutMode::Overwrite).map(drop).unwrap();
    }

    fn repeat_event(&self, path: &str) {
        let object =
            json!({"bucket": {"name": LANDING_BUCKET}, "object": {"key": format!("in/{path}")}});
        let before = self.executions("sync").len();
        for event in [json!({"detail": object}), json!({"Records": [{"s3": object}]})] {
            let message = json!({"QueueUrl": self.queue_url(), "MessageBody": event.to_string()});
            self.emulator.call("sqs", "SendMessage", message);
        }
        self.emulator.wait_for("a run", || self.executions("sync").len() > before);
    }

    fn kill_next_merge(&self) {
        fs::write(self.emulator.path("kill"), "").unwrap();
    }

    fn deaths(&self) -> usize {
        self.calls("merge-file").iter().filter(|call| call["died"] == true).count()
    }

    fn merges(&self) -> usize {
        self.calls("merge-file").len()
    }

    fn start_daily(&self) {
        self.emulator.fire("test-daily", "2026-01-17T02:00:00Z");
    }

    fn start_sweep(&self) {
        self.emulator.fire("test-sweep", "2026-01-17T05:00:00Z");
    }

    fn wait_until_quiet(&self) {
        if let Some(failed) = self.failures().first() {
            panic!("{failed}\n{}", self.history(failed));
        }
    }

    fn read(&self, table: &str) -> Vec<(&'static str, Vec<String>)> {
        let endpoint = format!("http://127.0.0.1:{}", self.emulator.port);
        let glue = json!({
            "type": "glue", "glue.endpoint": endpoint, "s3.endpoint": endpoint,
            "client.region": S3_REGION, "client.access-key-id": S3_KEY_ID,
            "client.secret-access-key": S3_SECRET,
        });
        // With no key of its own, it can read only with what the catalog vends.
        let rest = json!({
            "type": "rest", "uri": format!("{endpoint}{}", self.catalog_path()),
            "credential": format!("reader:{}", self.client_secret), "s3.endpoint": endpoint,
        });
        let url = format!("{}/{}", self.output("lake_url"), table.replace('.', "/"));
        let delta = Read::table(TableReader::Deltalake, url).env(self.emulator.variables());
        let through = |properties| iceberg_lines("catalogs-venv", table, &properties);
        vec![
            ("deltalake", lines(&delta.rows().batch)),
            ("PyIceberg through Glue", through(glue)),
            ("PyIceberg through the catalog function", through(rest)),
        ]
    }

    fn logs(&self) -> String {
        let calls = self.emulator.records("calls.jsonl");
        let logs = calls.iter().map(|call| call["log"].as_str().unwrap().to_owned());
        logs.chain(self.all_executions().map(|it| self.history(&it))).collect()
    }

    fn lake(&self) -> Lake {
        let (options, scratch) =
            (StoreOptions::new(self.emulator.variables()), self.emulator.path(""));
        Lake::open(self.output("lake_url"), options, Host::local(1 << 30, scratch)).unwrap()
    }
}
