//! Delta and Iceberg tables, and Hive's folders, as the source of a batch.

use std::fs;

use lakewright_core::storage::{Folder, Store};
use lakewright_tests::cli::{Cli, paths};
use lakewright_tests::services::Backend;

use super::{TABLE, written};

/// Loads what the writer wrote, by one step and by many, and requires the rows that its own library
/// reads.
fn assert_loads(writer: &str, total: &str) -> Cli {
    assert_loads_with(writer, total, "--set piece_size=10B");
    assert_loads_with(writer, total, "")
}

fn assert_loads_with(writer: &str, total: &str, flags: &str) -> Cli {
    let cli = Cli::local();
    let expected: Vec<String> = serde_json::from_value(written(&cli, writer, "source")).unwrap();
    let source = Folder::new(cli.folder.path().join("source")).unwrap();
    let state = || {
        paths(&source, "")
            .iter()
            .map(|it| source.head(it).unwrap().unwrap().etag)
            .collect::<Vec<_>>()
    };
    let before = state();
    cli.ok(&format!("apply {TABLE} source --key id {flags}"));
    assert_eq!(state(), before);

    let line =
        format!("concat_ws($$|$$, id, coalesce(region, $$NULL$$), {total}, day(\"at\"), tags)");
    let found = cli.json(&format!("query 'SELECT {line} AS line FROM {TABLE} ORDER BY 1'"));
    let found: Vec<_> =
        found.as_array().unwrap().iter().map(|it| it["line"].as_str().unwrap()).collect();
    assert_eq!(found, expected);
    assert_eq!(cli.rows(TABLE).len(), expected.len());
    cli
}

#[test]
fn a_table_that_deltalake_wrote_comes_out_equal() {
    let cli = assert_loads("delta", "total");
    for path in ["source/*/*.parquet", "."] {
        cli.fails(&format!("apply a.u '{path}' --key id"), 3, &["source/", "deleted rows"]);
    }
    let features = r#""readerFeatures":["fromTheFuture"],"writerFeatures":["fromTheFuture"]"#;
    let protocol =
        format!(r#"{{"protocol":{{"minReaderVersion":3,"minWriterVersion":7,{features}}}}}"#);
    cli.write("source/_delta_log/00000000000000000003.json", protocol);
    cli.fails("apply a.u source --key id", 3, &["fromTheFuture"]);
}

#[test]
fn a_delta_table_with_a_renamed_column_comes_out_equal() {
    assert_loads("mapped-delta", "amount");
}

#[test]
fn a_table_that_pyiceberg_wrote_comes_out_equal() {
    let cli = assert_loads("iceberg", "amount");
    let metadata = cli.folder.path().join("source/metadata");
    for name in ["00099-a.metadata.json", "00099-b.metadata.json"] {
        fs::write(metadata.join(name), "{}").unwrap();
    }
    cli.fails("apply a.u source --key id", 3, &["00099-a", "00099-b", "its catalog"]);
}

#[test]
fn a_hive_folder_comes_out_equal() {
    assert_loads("hive", "total");
}

#[test]
fn deletion_vectors_and_renamed_columns_are_followed_in_both_formats_on_every_store() {
    for backend in Backend::ALL {
        let cli = Cli::new(backend);
        let rows: String = (0..2000).map(|id| format!("{id},{},x{id}\n", id % 2)).collect();
        let flags = "--key id --set merge=merge-on-read --set partition_by=part";
        cli.apply("b.source", ("1.csv", &format!("id,part,old\n{rows}")), flags);
        cli.apply("b.source", ("2.csv", "_op,id,part,old\ndelete,7,,\nupsert,8,0,y\n"), "");
        cli.ok("alter b.source --rename old:new");
        let url = cli.table_url("b.source");
        for (table, path) in [("a.delta", ""), ("a.iceberg", "/metadata/v3.metadata.json")] {
            cli.ok(&format!("apply {table} {url}{path} --key id"));
            assert_eq!(cli.rows(table), cli.rows("b.source"), "{backend:?}, {table}");
            assert_eq!(
                cli.csv(&format!("query 'SELECT new FROM {table} WHERE id IN (7, 8)'")),
                ["y"]
            );
        }
    }
}

#[test]
fn a_large_table_is_read_by_many_tasks_and_makes_one_version() {
    let cli = Cli::local();
    let rows: String = (0..4000).map(|id| format!("{id},{},x{id}\n", id % 8)).collect();
    let flags = "--key id --set merge=merge-on-read --set partition_by=part";
    cli.apply("b.source", ("1.csv", &format!("id,part,v\n{rows}")), flags);
    cli.apply("b.source", ("2.csv", "_op,id,part,v\ndelete,7,,\nupsert,8,0,y\n"), "");
    let url = cli.table_url("b.source");
    for (table, path) in [("a.delta", ""), ("a.iceberg", "/metadata/v2.metadata.json")] {
        cli.apply(table, ("old.csv", "id,v\n-1,old\n"), "--key id --set piece_size=1KB");
        let line = format!("-vv apply {table} {url}{path} --replace --batch-id once");
        let log = cli.ok(&line).stderr;
        assert!(log.contains("read_piece{number=7}"), "{log}");
        cli.ok(&line);
        assert_eq!(cli.json(&format!("history {table}")).as_array().unwrap().len(), 2);
        let rows = |table| cli.csv(&format!("query 'SELECT id, part, v FROM {table} ORDER BY id'"));
        assert_eq!(rows(table), rows("b.source"));
        cli.ok(&format!("verify {table} --deep"));
    }

    let misfit = format!("apply a.misfit {url} --key id --column v:int --set piece_size=1KB");
    cli.fails(&misfit, 3, &["b/source", "column \"v\""]);
    assert_eq!(cli.objects("a/misfit"), [""; 0]);
}

#[test]
fn a_tables_folder_in_a_landing_zone_is_refused() {
    let cli = Cli::local();
    written(&cli, "delta", "landing/a/t");
    cli.write("landing/a/t/_table.toml", "key = ['id']");
    cli.ok("init --landing landing");
    let output = cli.run("sync");
    assert_eq!(output.code, Some(3), "{output:?}");
    assert!(format!("{output:?}").contains("holds a Delta or Iceberg table"), "{output:?}");
    assert_eq!(cli.objects("a/t/data"), [""; 0]);
}
