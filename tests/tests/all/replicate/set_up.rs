//! Signing in, rights, the slot's life, and what `status` says of it.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use lakewright_tests::cli::{Cli, Output};
use lakewright_tests::tools::succeed;

use super::Pair;

const ORDERS: &str = "CREATE TABLE orders (id int PRIMARY KEY); INSERT INTO orders VALUES (1)";
const SLOTS: &str =
    "SELECT slot_name FROM pg_replication_slots UNION ALL SELECT pubname FROM pg_publication";

/// The statement in the last of a command's remedies.
fn remedy(output: &Output) -> &str {
    output.stderr.split('`').nth(1).unwrap_or_else(|| panic!("{output:?}"))
}

#[test]
fn a_wrong_password_each_missing_right_and_the_wal_level_get_their_remedy() {
    let mut pair = Pair::new(&format!(
        "{ORDERS}; CREATE USER reader PASSWORD 'hush:1'; ALTER SYSTEM SET wal_level = replica"
    ));
    pair.database.restart("fast");
    let line = format!("-vv replicate {}", pair.database.url("reader"));
    pair.cli.fails(&line, 1, &["PGPASSWORD"]);
    pair.cli.variables.insert("PGPASSWORD".into(), "wrong".into());
    pair.cli.fails(
        &line,
        1,
        &["password authentication failed", "PGPASSWORD", "--password-secret"],
    );
    pair.cli.variables.insert("PGPASSWORD".into(), "hush:1".into());
    for cause in ["wal_level is replica", "may not replicate", "may not read", "permission denied"]
    {
        assert_eq!(pair.database.run(SLOTS), [""; 0]);
        let output = pair.cli.run(&line);
        assert!(output.code != Some(0) && output.stderr.contains(cause), "{cause}: {output:?}");
        pair.database.run(remedy(&output));
        pair.database.restart("fast");
    }
    pair.cli.ok(&line);
    pair.assert_equal("orders", "the remedies");

    let file =
        pair.cli.write(".pgpass", format!("127.0.0.1:{}:*:reader:hush\\:1", pair.database.port()));
    fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
    pair.cli.write("secret", "hush:1\n");
    pair.cli.variables = [("PGPASSFILE".into(), ".pgpass".into())].into();
    let mut said = pair.cli.ok(&line).stderr;
    pair.cli.variables.clear();
    said += &pair.cli.ok(&line.replace("reader@", "reader:hush%3A1@")).stderr;
    said += &pair.cli.ok(&format!("{line} --password-secret file:secret")).stderr;
    said += &pair.cli.ok("status --check").stdout;
    let (record, _) =
        pair.cli.lake().storage.get("_lakewright/replicas/lakewright.json.zst").unwrap().unwrap();
    said += &String::from_utf8(zstd::decode_all(&record[..]).unwrap()).unwrap();
    assert!(said.contains("file:secret") && !said.contains("hush"), "{said}");

    pair.database.run("ALTER TABLE orders ENABLE ROW LEVEL SECURITY");
    pair.cli.fails(&format!("{line} --password-secret file:secret"), 3, &["BYPASSRLS"]);
}

#[test]
fn sslmode_means_what_it_means_in_libpq() {
    let pair = Pair::new(ORDERS);
    let certificate = |name: &str, options: &str| {
        let common =
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -config /dev/null";
        let line =
            format!("{common} -subj /CN={name} -keyout {name}.key -out {name}.crt {options}");
        succeed(pair.database.program("openssl").args(line.split_whitespace()));
        pair.database.folder.join(format!("{name}.crt")).display().to_string()
    };
    let [root, other] =
        ["root", "other"].map(|it| certificate(it, "-addext basicConstraints=CA:TRUE"));
    certificate("server", "-CA root.crt -CAkey root.key -addext subjectAltName=IP:127.0.0.1");
    let agree = |server: &str| {
        let mut outcomes = Vec::new();
        for mode in ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"] {
            for (host, root) in [
                ("127.0.0.1", ""),
                ("127.0.0.1", &root),
                ("127.0.0.1", &other),
                ("localhost", &root),
            ] {
                let url = pair.database.url("shop").replace("127.0.0.1", host);
                let url = format!("{url}?sslmode={mode}&sslrootcert={root}");
                let libpq = Output::of(pair.database.program("psql").args(["-c", "", &url]));
                let ours = pair.cli.run(&format!("replicate {url} --drop-slot"));
                assert_eq!(
                    ours.code == Some(0),
                    libpq.code == Some(0),
                    "{server}, {url}: {ours:?} {libpq:?}"
                );
                outcomes.push(ours.code == Some(0));
            }
        }
        assert!(outcomes.contains(&true) && outcomes.contains(&false));
    };
    agree("without TLS");
    let rules = "hostssl all shop 127.0.0.1/32 trust";
    pair.database.run("ALTER SYSTEM SET ssl = on; ALTER SYSTEM SET ssl_cert_file = '../server.crt'; ALTER SYSTEM SET ssl_key_file = '../server.key'");
    fs::write(pair.database.folder.join("data/pg_hba.conf"), rules).unwrap();
    pair.database.restart("fast");
    agree("only with TLS");
    pair.cli.ok(&format!(
        "replicate {}?sslmode=verify-full&sslrootcert={root}",
        pair.database.url("shop")
    ));
    pair.assert_equal("orders", "a snapshot over TLS");
}

#[test]
fn a_lost_slot_or_another_server_is_an_error_that_offers_a_new_snapshot() {
    let mut pair = Pair::new(ORDERS);
    pair.replicate("");
    let other_lake = Cli::local();
    other_lake.fails(&pair.line(""), 1, &["that this lake does not know", "--slot"]);
    for (statements, cause) in [
        ("SELECT pg_drop_replication_slot('lakewright')", "is gone"),
        (
            "SELECT pg_replication_slot_advance('lakewright', pg_current_wal_lsn())",
            "advanced by another program",
        ),
        ("DROP PUBLICATION lakewright", "publication lakewright was dropped"),
        (
            "ALTER SYSTEM SET max_slot_wal_keep_size = 0; SELECT pg_reload_conf(), pg_sleep(0.5);
             SELECT pg_switch_wal(); CHECKPOINT; SELECT pg_switch_wal(); CHECKPOINT;
             ALTER SYSTEM RESET max_slot_wal_keep_size; SELECT pg_reload_conf()",
            "given up by the server",
        ),
    ] {
        pair.database.run(&format!("UPDATE orders SET id = id + 1; {statements}"));
        pair.cli.fails(&pair.line(""), 1, &[cause, "--drop-slot", "new snapshot"]);
        pair.replicate("--drop-slot");
        assert_eq!(pair.database.run(SLOTS), [""; 0]);
        pair.follow("orders", "SELECT 1");
    }
    pair.database = Pair::new(ORDERS).database;
    pair.cli.fails(&pair.line(""), 1, &["another database", "new snapshot"]);
    pair.cli.fails(&pair.line("--slot second"), 3, &["in use by the replication \"lakewright\""]);
    pair.replicate("--drop-slot");
    pair.replicate("--slot second");
    pair.assert_equal("orders", "a change of server");
}

#[test]
fn status_shows_the_lag_and_the_slot_advances_when_only_other_tables_change() {
    let pair = Pair::new(&format!(
        "{ORDERS}; CREATE TABLE noise (body text); ALTER SYSTEM SET max_slot_wal_keep_size = '16MB'; SELECT pg_reload_conf()"
    ));
    pair.replicate("");
    pair.database.run("INSERT INTO noise SELECT repeat('x', 1000) FROM generate_series(1, 17000); SELECT pg_sleep(1)");
    let slot = || pair.cli.json("status")[0]["slot"].clone();
    let behind = slot();
    assert!(
        behind["lag_bytes"].as_u64() > Some(17_000_000)
            && behind["lag_seconds"].as_u64() >= Some(1),
        "{behind}"
    );
    let output = pair.cli.ok("status");
    assert!(
        output.stdout.contains(" s behind") && output.stderr.contains("is lost after"),
        "{output:?}"
    );
    pair.cli.fails("status --check", 1, &["the slot lakewright holds"]);

    let end = &pair.database.run("SELECT pg_current_wal_lsn()")[0];
    assert_eq!(pair.cli.json(&pair.line("")), serde_json::json!([]));
    assert_eq!(
        pair.database
            .run(&format!("SELECT confirmed_flush_lsn >= '{end}' FROM pg_replication_slots")),
        ["t"]
    );
    assert!(slot()["lag_bytes"].as_u64().unwrap() < 100_000);
}
