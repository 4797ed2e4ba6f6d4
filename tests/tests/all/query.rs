//! `query`, through the command line.

use std::io::Read;
use std::process::{Command, Stdio};

use lakewright_tests::cli::{Cli, Output};
use lakewright_tests::services::Backend;

fn query(cli: &Cli, sql: &str, flags: &str) -> Output {
    Output::of(cli.command(&format!("query {flags}")).arg(sql))
}

#[track_caller]
fn printed(cli: &Cli, sql: &str, flags: &str) -> String {
    let output = query(cli, sql, flags);
    assert_eq!(output.code, Some(0), "{sql}: {}", output.stderr);
    output.stdout
}

/// The rows as CSV, with a space after each.
#[track_caller]
fn rows(cli: &Cli, sql: &str) -> String {
    printed(cli, sql, "--format csv").lines().skip(1).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn fails(cli: &Cli, sql: &str, code: i32, word: &str) {
    let output = query(cli, sql, "");
    assert!(output.code == Some(code) && output.stderr.contains(word), "{sql}: {output:?}");
}

fn load(cli: &Cli, table: &str, csv: &str, flags: &str) {
    cli.write("in.csv", csv);
    cli.ok(&format!("apply {table} in.csv {flags}"));
}

#[test]
fn every_type_prints_exactly_from_every_store() {
    let types = "b:boolean,s:short,l:long,f:float,d:double,m:decimal(4,2),w:decimal(38,10),day:date,\
                 at:instant,local:localdatetime,text:string,bytes:binary";
    let header = "id,b,s,l,f,d,m,w,day,at,local,text,bytes,none\n";
    let table = format!(
        "{header}\
         1,true,-32768,9223372036854775807,0.1,NaN,-0.05,9999999999999999999999999999.0000000001,\
         0001-01-01,2024-03-04T05:06:07.000001Z,9999-12-31T23:59:59,\"a,\"\"é\",abcd,\n\
         2,,,,,,,,,,,,,\n\
         3,false,0,-9223372036854775808,-Infinity,-0.0,99.99,0.0000000000,\
         1970-01-01,1969-12-31T23:59:59.999999Z,2024-01-01T00:00:00,\"\",\"\",\n"
    );
    for backend in Backend::ALL {
        let cli = Cli::new(backend);
        load(&cli, "a.t", &table, &format!("--key id --set columns=id:long,{types}"));
        assert_eq!(printed(&cli, "FROM a.t ORDER BY id", "--format csv"), table);
    }
}

#[test]
fn filters_joins_and_counts_see_every_row_of_many_files() {
    let csv: String = (0..20_000)
        .map(|id| {
            format!("{id},{},{}\n", ["", "x", "yy"][id % 3], if id == 7 { "NaN" } else { "1.5" })
        })
        .collect();
    for backend in [Backend::Folder, Backend::ALL[1]] {
        let cli = Cli::new(backend);
        let flags = "--key id --column d:double --set target_file_size=10KB";
        load(&cli, "a.t", &format!("id,s,d\n{csv}"), flags);
        load(&cli, "a.t", "id,s,d,late\n19999,x,1.5,5\n", "");
        assert!(cli.json("describe a.t")["files"].as_u64() > Some(1));
        let counts = [
            ("count(*) FROM a.t", "20000"),
            ("sum(id) FROM a.t WHERE s IS NULL", "66663333"),
            ("count(*) FROM a.t WHERE d > 2", "1"),
            ("max(d) FROM a.t", "NaN"),
            ("count(*) FROM a.t WHERE late IS NULL", "19999"),
            ("sum(id) FROM a.t WHERE late = 5", "19999"),
            ("count(*) FROM a.t x JOIN a.t y ON x.id = y.id + 3 AND y.s = x.s", "13331"),
        ];
        let sql = counts.map(|(sql, _)| format!("(SELECT {sql})")).join(", ");
        assert_eq!(rows(&cli, &format!("SELECT {sql}")), counts.map(|it| it.1).join(","));
    }
}

#[test]
fn a_cloud_table_is_read_where_no_byte_fits_on_the_disk() {
    let csv: String = (0..20_000).map(|id| format!("{id},text {id}\n")).collect();
    for backend in [Backend::S3, Backend::Azure] {
        let cli = Cli::new(backend);
        load(&cli, "a.t", &format!("id,s\n{csv}"), "--key id --set target_file_size=10KB");
        let without_disk = |sql: &str| {
            let query = cli.command("query --format csv");
            let mut shell = Command::new("/bin/sh");
            shell.args(["-c", "ulimit -f 0 && exec \"$@\"", "sh"]);
            shell.arg(query.get_program()).args(query.get_args()).arg(sql).current_dir(&cli.folder);
            shell.env_clear().envs(query.get_envs().filter_map(|(name, it)| Some((name, it?))));
            Output::of(&mut shell)
        };
        let read = without_disk("FROM a.t ORDER BY id");
        assert_eq!(read.code, Some(0), "{}", read.stderr);
        assert!(read.stdout == format!("id,s\n{csv}"));

        let export = "COPY a.t TO 'out.csv'";
        assert_ne!(without_disk(export).code, Some(0), "the limit does not hold");
        printed(&cli, export, "");
    }
}

#[test]
fn a_lakes_path_is_neither_a_glob_nor_a_partition() {
    let cli = Cli::local();
    cli.write("in.csv", "id\n1\n");
    for lake in ["l[a]ke*", "c0=7/id=8", "it's \\ here"] {
        for line in ["apply a.t in.csv --key id", "query 'FROM a.t' --format csv"] {
            let output = Output::of(cli.command(line).args(["--lake", lake]));
            assert_eq!(output.code, Some(0), "{lake}: {output:?}");
            assert!(line.starts_with("apply") || output.stdout == "id\n1\n", "{lake}: {output:?}");
        }
    }
}

#[test]
fn a_version_has_its_own_columns() {
    let cli = Cli::local();
    load(&cli, "a.t", "id,x\n1,2\n", "--key id");
    cli.ok("alter a.t --rename x:y --retype y:string");
    cli.ok("truncate a.t");
    let at = |version| printed(&cli, "FROM a.t", &format!("--json --version {version}"));
    assert_eq!(at(0), "[\n{\"id\":1,\"x\":2}\n]\n");
    assert_eq!(at(1), "[\n{\"id\":1,\"y\":\"2\"}\n]\n");
    assert_eq!(at(2), "[]\n");
    assert_eq!(printed(&cli, "FROM a.t", "--format csv"), "id,y\n");
    cli.fails("query 'FROM a.t' --version 3", 2, &["version 3 of a.t does not exist"]);
}

#[test]
fn schemas_may_be_named_like_duckdbs_own() {
    let cli = Cli::local();
    let schemas = ["information_schema", "main", "memory", "pg_catalog", "system", "temp"];
    for schema in schemas {
        load(&cli, &format!("{schema}.t"), &format!("id\n{schema}\n"), "--key id");
    }
    let sql = schemas.map(|schema| format!("FROM {schema}.t")).join(" UNION ALL ");
    assert_eq!(rows(&cli, &format!("{sql} ORDER BY 1")), schemas.join(" "));
    assert_eq!(rows(&cli, "SELECT 'temp.t', temp.t.id FROM \"TEMP\" . T"), "temp.t,temp");
    assert_eq!(rows(&cli, "show tables;"), schemas.map(|it| format!("{it}.t")).join(" "));
}

#[test]
fn a_broken_table_matters_only_to_a_query_that_reads_it() {
    let cli = Cli::local();
    for table in ["a.good", "a.bad", "a.thin", "a.gone"] {
        load(&cli, table, "id,bad\n1,2\n", "--key id");
    }
    cli.ok("drop a.gone --yes");
    let root = cli.lake().storage.local_path("a").unwrap();
    std::fs::write(root.join("bad/metadata/v1.metadata.json"), "{").unwrap();
    std::fs::remove_dir_all(root.join("thin/data")).unwrap();
    assert_eq!(rows(&cli, "SELECT a.bad FROM a.good a"), "2");
    assert_eq!(rows(&cli, "PIVOT a.good ON bad USING sum(id)"), "1");
    assert_eq!(rows(&cli, "SHOW TABLES"), "a.good a.thin");
    fails(&cli, "FROM a.bad", 1, "damaged");
    fails(&cli, "FROM a.thin", 1, "thin/data");
    fails(&cli, "FROM a.gone", 2, "there is no table a.gone");
    fails(&cli, "FROM b.good", 2, "there is no table b.good");
    fails(&cli, "FROM good", 2, "schema.table");
}

#[test]
fn bad_sql_is_bad_usage() {
    let cli = Cli::local();
    load(&cli, "a.t", "id\n1\n", "--key id");
    fails(&cli, "SELEC 1", 2, "syntax error");
    fails(&cli, " -- nothing", 2, "empty");
    fails(&cli, "SELECT typo FROM a.t", 2, "typo");
    fails(&cli, "DROP VIEW a.t", 2, "only reads");
    fails(&cli, "INSTALL './none.duckdb_extension'", 2, "installs no");
    fails(&cli, "SELECT st_point(1, 2)", 2, "installs no");
    fails(&cli, "SET autoinstall_known_extensions = true; SELECT 1", 2, "locked");
    fails(&cli, "SELECT 1::UHUGEINT", 2, "VARCHAR");
    fails(&cli, "SELECT if(range < 900000, NULL, error('late')) FROM range(1000000)", 2, "late");
}

#[test]
fn json_keeps_every_digit_and_every_column() {
    let sql = "SELECT 170141183460469231731687303715884105727 h, 0.10 x, 'inf'::DOUBLE x, \
               [1, NULL] l, {'a': MAP {1: 'b'}} s, 'infinity'::DATE d, '\\xFF'::BLOB b, \
               1::TINYINT t, TIME '01:02:03' c, 'a'::ENUM('a') e, NULL n";
    let expected = r#"{"h":170141183460469231731687303715884105727,"x":0.10,"x_1":"Infinity","l":[1,null],"s":{"a":{"1":"b"}},"d":"infinity","b":"\\xFF","t":1,"c":"01:02:03","e":"a","n":null}"#;
    assert_eq!(printed(&Cli::local(), sql, "--format json"), format!("[\n{expected}\n]\n"));
}

#[test]
fn a_table_lines_up_and_cannot_command_the_terminal() {
    let cli = Cli::local();
    load(&cli, "a.t", "id,\"x\"\"'\x1b\",n\n1,\"a\nb\",1\n200,日本,\n", "--key id");
    let table = " id  x\"'\\u{1b}     n\n  1  a\\nb          1\n200  日本       NULL\n";
    assert_eq!(printed(&cli, "FROM a.t", ""), table);
}

#[test]
fn an_endless_result_streams_until_its_reader_goes() {
    let cli = Cli::local();
    for format in ["table", "csv", "json"] {
        let mut command =
            cli.command(&format!("query 'FROM range(1000000000000000)' --format {format}"));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0; 100]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
    }
}
