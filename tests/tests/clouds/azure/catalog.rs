//! The catalog's custom handler, started as its `host.json` says, with a mock identity and vault.

use std::collections::BTreeMap;
use std::net::TcpStream;
use std::process::{Child, Command};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use lakewright_core::catalog::Clients;
use lakewright_tests::catalogs::iceberg_lines;
use lakewright_tests::deployment::Deployment;
use lakewright_tests::http::send;
use lakewright_tests::proxy::{Action, Proxy, Request};
use lakewright_tests::services::{AZURE_ACCOUNT, AZURE_KEY, Backend};
use lakewright_tests::tools::free_port;
use object_store::azure::{AzureAccessKey, AzureAuthorizer, AzureCredential};
use object_store::client::HttpRequestBody;
use serde_json::{Value, json};

use super::cloud::Azure;
use super::package;

const DELEGATION_KEY: &str = "<UserDelegationKey><SignedOid>o</SignedOid><SignedTid>t</SignedTid>\
    <SignedStart>2026-01-01T00:00:00Z</SignedStart><SignedExpiry>2026-01-02T00:00:00Z</SignedExpiry>\
    <SignedService>b</SignedService><SignedVersion>2023-11-03</SignedVersion><Value>ZHVtbXk=</Value>\
    </UserDelegationKey>";

pub struct Catalog {
    port: u16,
    secret: String,
    process: Child,
    /// The managed identity's endpoint, and Key Vault.
    platform: Proxy,
}

impl Catalog {
    /// `store` says how it reaches the lake.
    pub fn start(azure: &Azure, store: BTreeMap<String, String>) -> Self {
        let platform = Proxy::new(0);
        platform.rule(|request| match request.target.split('?').next() {
            Some("/token") => {
                Action::answer(200, r#"{"access_token":"dummy-token","expires_on":"4000000000"}"#)
            }
            Some("/secrets/signing-key/") if request.header("authorization").is_empty() => {
                Action::vault_challenge()
            }
            Some("/secrets/signing-key/") => {
                Action::answer(200, &json!({"value": "dummy".repeat(8)}).to_string())
            }
            _ => Action::answer(404, ""),
        });
        let url = format!("http://127.0.0.1:{}", platform.port());
        let port = free_port();
        let handler = &read_json("host.json")["customHandler"]["description"];
        let arguments = handler["arguments"].as_array().unwrap();
        let mut command = Command::new(handler["defaultExecutablePath"].as_str().unwrap());
        command.args(arguments.iter().filter_map(Value::as_str));
        command.current_dir(package::unpacked("catalog")).env_clear();
        command.envs(azure.module.settings("catalog")).envs(store);
        command.env("FUNCTIONS_CUSTOMHANDLER_PORT", port.to_string());
        command.env("IDENTITY_ENDPOINT", format!("{url}/token")).env("IDENTITY_HEADER", "dummy");
        let mut process = command.env("AZURE_KEYVAULT_ENDPOINT", url).spawn().unwrap();
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            assert_eq!(process.try_wait().unwrap(), None, "the handler has ended");
            std::thread::sleep(Duration::from_millis(20));
        }
        let (_, secret) = Clients::of(&azure.lake()).create("reader", &[]).unwrap();
        Self { port, secret: secret.text().unwrap().to_owned(), process, platform }
    }

    /// With the account's key for the files, since Azurite takes no directory SAS.
    pub fn read(&self, azure: &Azure, table: &str) -> Vec<String> {
        let endpoint = &azure.cli.store.variables()["AZURE_STORAGE_ENDPOINT"];
        let properties = json!({
            "type": "rest",
            "uri": format!("http://127.0.0.1:{}", self.port),
            "credential": format!("reader:{}", self.secret),
            "adls.connection-string": format!(
                "DefaultEndpointsProtocol=http;AccountName={AZURE_ACCOUNT};AccountKey={AZURE_KEY};\
                 BlobEndpoint={endpoint}"
            ),
        });
        iceberg_lines("venv", table, &properties)
    }
}

impl Drop for Catalog {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

fn read_json(path: &str) -> Value {
    serde_json::from_slice(&std::fs::read(package::unpacked("catalog").join(path)).unwrap())
        .unwrap()
}

/// Azurite takes tokens only over TLS, so a read that bears the mock's is signed with the key.
fn serve_reader(azurite: u16, request: &Request) -> Action {
    if request.header("authorization") != "Bearer dummy-token" {
        return Action::error(401, "InvalidAuthenticationInfo");
    } else if request.query("comp") == "userdelegationkey" {
        return Action::answer(200, DELEGATION_KEY);
    } else if request.method != "GET" {
        return Action::error(403, "AuthorizationPermissionMismatch");
    }
    let mut signed = http::Request::get(format!("http://127.0.0.1:{azurite}{}", request.target));
    for (name, value) in request.headers.iter().filter(|(name, _)| *name != "authorization") {
        signed = signed.header(name, value);
    }
    let mut signed = signed.body(HttpRequestBody::empty()).unwrap();
    let key = AzureCredential::AccessKey(AzureAccessKey::try_new(AZURE_KEY).unwrap());
    AzureAuthorizer::new(&key, AZURE_ACCOUNT).authorize(&mut signed);
    let mut changed = request.clone();
    for (name, value) in signed.headers() {
        changed.headers.insert(name.to_string(), value.to_str().unwrap().to_owned());
    }
    Action::ForwardAs(changed)
}

#[test]
fn with_a_readers_identity_and_no_key_it_vends_a_sas_for_one_table() {
    let azure = Azure::deploy();
    azure.drop_file("crm/people/1.csv", b"id,name,age\n1,Ada,36\n");
    azure.wait_until_quiet();
    let azurite = azure.cli.store.port();
    let account = Proxy::new(azurite);
    account.rule(move |request| serve_reader(azurite, request));
    let mut store = Backend::Azure.variables(account.port());
    store.remove("AZURE_STORAGE_ACCOUNT_KEY");
    let catalog = Catalog::start(&azure, store);

    let load = "GET /v1/namespaces/crm/tables/people";
    assert_eq!(send(catalog.port, load, &[], "").unwrap().status, 401);
    let form =
        format!("grant_type=client_credentials&client_id=reader&client_secret={}", catalog.secret);
    let token = send(catalog.port, "POST /v1/oauth/tokens", &[], &form).unwrap().json();
    let bearer = format!("Bearer {}", token["access_token"].as_str().unwrap());
    let headers =
        [("authorization", &*bearer), ("x-iceberg-access-delegation", "vended-credentials")];
    let table = send(catalog.port, load, &headers, "").unwrap().json();
    let sas: Vec<_> = table["config"]["adls.sas-token"].as_str().unwrap().split('&').collect();
    assert!(["sp=rl", "sr=d", "sdd=4"].iter().all(|pair| sas.contains(pair)), "{sas:?}");

    let identity = format!("client_id={}", azure.module.settings("catalog")["AZURE_CLIENT_ID"]);
    let mut requests = catalog.platform.requests();
    requests.retain(|request| request.target.starts_with("/token"));
    assert_eq!(requests.len(), 2, "one token for the vault, and one for storage");
    assert!(requests.iter().all(|request| request.target.contains(&identity)));
}

#[test]
fn the_status_page_is_served_only_if_a_variable_asks_for_it() {
    for (wanted, statuses) in [("false", [401, 401]), ("true", [401, 200])] {
        let azure = Azure::deploy();
        assert_eq!(azure.module.settings("catalog")["LAKEWRIGHT_STATUS_PAGE"], "false");
        azure.drop_file("crm/people/1.csv", b"id,name,age\n1,Ada,36\n");
        azure.wait_until_quiet();
        let mut variables = azure.cli.store.variables();
        variables.insert("LAKEWRIGHT_STATUS_PAGE".into(), wanted.into());
        let catalog = Catalog::start(&azure, variables);
        let basic =
            format!("Basic {}", BASE64_STANDARD.encode(format!("reader:{}", catalog.secret)));
        for path in ["GET /", "GET /metrics"] {
            let replies = [&[][..], &[("authorization", &*basic)]]
                .map(|headers| send(catalog.port, path, headers, "").unwrap());
            assert_eq!(replies.each_ref().map(|reply| reply.status), statuses, "{path}");
            let shows_table = String::from_utf8_lossy(&replies[1].body).contains("crm.people");
            assert_eq!(shows_table, wanted == "true");
        }
    }
}

#[test]
fn the_host_would_forward_every_method_and_path_unchanged() {
    let (host, function) = (read_json("host.json"), read_json("rest/function.json"));
    assert_eq!(host["customHandler"]["enableProxyingHttpRequest"], true);
    assert_eq!(host["extensions"]["http"]["routePrefix"], "");
    let trigger = json!({
        "type": "httpTrigger", "direction": "in", "name": "request",
        "authLevel": "anonymous", "route": "{*path}",
    });
    let output = json!({"type": "http", "direction": "out", "name": "response"});
    assert_eq!(function["bindings"], json!([trigger, output]));
}
