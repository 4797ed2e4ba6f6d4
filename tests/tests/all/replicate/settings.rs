//! Table settings, and files that are left for another run to merge.

use std::fs;

use lakewright_tests::readers::sql;

use super::{Pair, TOASTED};

#[test]
fn no_landing_file_has_an_excluded_value_or_the_plain_value_of_a_hashed_column() {
    let mut pair = Pair::new(&format!(
        "CREATE TABLE people (email text PRIMARY KEY, ssn text, bio text);
         INSERT INTO people VALUES ('hush-a', 'hush-1', {TOASTED}), ('hush-b', 'hush-2', 'b')"
    ));
    pair.cli.variables.insert("PEPPER".into(), "pepper".into());
    pair.cli.write(
        "landing/_table.toml",
        "exclude = ['ssn']\nhash = ['email']\nhash_secret = 'env:PEPPER'\nnull = 'b'",
    );
    pair.cli.ok("init --landing landing");
    pair.replicate("--land-only");
    for statements in [
        "UPDATE people SET email = 'hush-c' WHERE email = 'hush-a'; ALTER TABLE people RENAME ssn TO tax_id",
        "ALTER TABLE people RENAME email TO mail",
        "INSERT INTO people VALUES ('hush-d', 'hush-3'); DELETE FROM people WHERE mail = 'hush-d'",
    ] {
        pair.database.run(statements);
        assert!(!pair.replicate("--land-only").stderr.contains("copied again"), "{statements}");
    }
    assert_eq!(pair.cli.rows("public.people"), [""; 0]);
    let folder = pair.cli.folder.path().join("landing/public/people");
    let cells =
        sql(&format!("FROM read_parquet('{}/*.parquet', union_by_name = true)", folder.display()));
    assert!(
        cells.num_rows() == 5
            && !format!("{:?}", lakewright_tests::cli::lines(&cells)).contains("hush")
    );

    pair.cli.ok("sync");
    let hash =
        |value: &str| pair.cli.ok(&format!("hash public.people {value}")).stdout.trim().to_owned();
    let bio = &pair.database.run("SELECT bio FROM people WHERE mail = 'hush-c'")[0];
    let mut expected = [format!("{}|b", hash("hush-b")), format!("{}|{bio}", hash("hush-c"))];
    expected.sort();
    assert_eq!(pair.cli.rows("public.people"), expected);
    pair.cli.fails("reload public.people", 3, &["is a replica"]);
    pair.replicate("");
    assert_eq!(fs::read_dir(folder).unwrap().count(), 1);
}

#[test]
fn history_has_the_sources_commit_times() {
    let pair = Pair::new(
        "ALTER SYSTEM SET track_commit_timestamp = on; CREATE TABLE stock (id int PRIMARY KEY, n int)",
    );
    pair.database.restart("fast");
    pair.cli.ok("create public.stock --key id --set keep_history=true");
    pair.replicate("");
    let commit = |statement: &str| {
        let time =
            "SELECT (extract(epoch FROM (pg_last_committed_xact()).timestamp) * 1000000)::bigint";
        pair.database.run(&format!("{statement}; {time}")).remove(0)
    };
    let [a, b, c, d, e] = [
        "INSERT INTO stock VALUES (1, 1)",
        "BEGIN; UPDATE stock SET n = 9; UPDATE stock SET n = 2; COMMIT",
        "UPDATE stock SET id = 2",
        "INSERT INTO stock VALUES (1, 3)",
        "TRUNCATE stock",
    ]
    .map(commit);
    pair.replicate("");
    let versions = pair.cli.csv("query 'SELECT id, n, epoch_us(_valid_from), epoch_us(_valid_to) FROM public.stock ORDER BY ALL'");
    assert_eq!(
        versions,
        [
            format!("1,1,{a},{b}"),
            format!("1,2,{b},{c}"),
            format!("1,3,{d},{e}"),
            format!("2,2,{c},{e}")
        ]
    );
}

#[test]
fn the_ledger_forgets_merged_files_and_one_that_comes_back_is_not_applied_again() {
    let pair = Pair::new(
        "CREATE TABLE log (id int PRIMARY KEY, body text); INSERT INTO log VALUES (0, 'old')",
    );
    pair.cli.ok("init --landing landing");
    pair.replicate("--land-only");
    let folder = pair.cli.folder.path().join("landing/public/log");
    let first = fs::read_dir(&folder).unwrap().map(|it| it.unwrap().path()).min().unwrap();
    let content = fs::read(&first).unwrap();
    pair.follow("log", &"TRUNCATE log;".repeat(100));
    pair.follow("log", "INSERT INTO log VALUES (0, 'new')");
    let (lake, name) = (pair.cli.lake(), "public.log".parse().unwrap());
    let table = lake.table(&name);
    assert_eq!(table.ledger(&table.head().unwrap().unwrap()).unwrap().len(), 2);
    fs::write(first, content).unwrap();
    pair.cli.fails("sync", 3, &["is no newer than"]);
    assert_eq!(pair.cli.rows("public.log"), ["0|new"]);
}

#[test]
fn a_table_whose_rows_came_another_way_is_left_alone() {
    let pair =
        Pair::new("CREATE TABLE stock (id bigint PRIMARY KEY); INSERT INTO stock VALUES (2)");
    pair.cli.apply("public.stock", ("rows.csv", "id\n1\n"), "--key id");
    pair.cli.fails(&pair.line(""), 3, &["has rows that came another way", "--source replica"]);
    assert_eq!(pair.cli.rows("public.stock"), ["1"]);
    pair.cli.ok("alter public.stock --source replica");
    pair.follow("stock", "SELECT 1");
}
