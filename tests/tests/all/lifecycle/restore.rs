//! `restore`.

use super::*;

#[test]
fn any_version_comes_back_across_schema_changes_and_takes_changes() {
    let cli = loaded("id,a,b\n1,x,10\n2,y,20\n", "--key id --column b:int");
    let mut versions = vec![(cli.rows("a.t"), columns(&cli))];
    for line in [
        "alter a.t --retype b:long",
        "alter a.t --retype b:string --rename a:c",
        "alter a.t --drop c",
        "alter a.t --key b --set deletes=soft",
        "truncate a.t",
    ] {
        cli.ok(line);
        versions.push((cli.rows("a.t"), columns(&cli)));
    }
    for version in [2, 4, 5, 1, 3, 0] {
        cli.ok(&format!("restore a.t --version {version}"));
        assert_eq!((cli.rows("a.t"), columns(&cli)), versions[version], "version {version}");
    }
    apply(&cli, "_op,id,a,b,d\nupsert,1,z,20,new\ndelete,2,,,\n", "");
    assert_eq!(cli.rows("a.t"), ["1|z|20|new"]);
    // The ids 4 and 5 went to columns of the versions that were undone.
    assert_eq!(field_ids(&cli), [1, 2, 3, 6]);
}

#[test]
fn a_name_that_was_dropped_at_the_restored_version_stays_empty() {
    let cli = loaded("id,a\n1,old\n", "--key id");
    for line in ["alter a.t --drop a", "alter a.t --add a:string", "restore a.t --version 1"] {
        cli.ok(line);
    }
    cli.ok("alter a.t --add a:string");
    assert_eq!(cli.rows("a.t"), ["1|NULL"]);
}

#[test]
fn a_column_that_comes_back_has_its_statistics_in_the_files_that_stayed() {
    // Each writes the file's entry again, in one format or both, while the column is gone.
    let detours: [(&str, &[&str]); 3] = [
        ("", &["truncate a.t", "restore a.t --version 1"]),
        ("", &["apply a.t more.csv --set target_file_size=1KB"]),
        ("--set merge=merge-on-read", &["apply a.t delete.csv", "restore a.t --version 1"]),
    ];
    for (flags, lines) in detours {
        let rows: String = (0..5_000).map(|id| format!("{id},n{id:04}\n")).collect();
        let cli = loaded(&format!("id,a\n{rows}"), &format!("--key id {flags}"));
        cli.write("more.csv", "id\n5000\n");
        cli.write("delete.csv", "_op,id\ndelete,7\n");
        let recorded = || {
            TableReader::BOTH.map(|reader| {
                let found = cli.read(reader, "a.t").statistics();
                (found.paths, found.lower, found.upper, found.null_counts)
            })
        };
        let before = recorded();
        cli.ok("alter a.t --drop a");
        lines.iter().for_each(|line| drop(cli.ok(line)));
        let report = cli.json("restore a.t --version 0");
        assert_eq!((files(&report)[0], report["inserted"].as_u64()), (0, Some(0)), "{lines:?}");
        assert_eq!(recorded(), before, "{lines:?}");
        assert_eq!(cli.rows("a.t").len(), 5_000);
        cli.ok("verify a.t --deep");
    }
}

#[test]
fn layout_goes_back_and_the_reading_of_input_does_not() {
    let cli = loaded("id\n1\n", "--key id");
    cli.ok("alter a.t --set target_file_size=1MB --set null=NA --set retention=30d");
    assert_eq!(files(&cli.json("restore a.t --version 0")), [0, 0]);
    let settings = &cli.json("describe a.t")["settings"];
    let settings =
        ["target_file_size", "null", "retention"].map(|it| settings[it].as_str().unwrap());
    assert_eq!(settings, ["128MB", "NA", "30days"]);
}

#[test]
fn a_version_that_is_missing_or_lacks_a_file_is_refused() {
    let cli = loaded("id\n1\n", "--key id");
    let first = cli.objects("a/t/data");
    apply(&cli, "id\n2\n", "--replace");
    refused(&cli, "restore a.t --version 9", 2, &["version 9", "does not exist"]);
    cli.lake().storage.delete(&first).unwrap();
    refused(&cli, "restore a.t --version 0", 3, &[&first[0], "gone"]);
}

/// A table fed by its landing folder, with `0.csv` as version 0.
fn fed(settings: &str) -> Cli {
    let cli = Cli::local();
    cli.ok("init --landing landing");
    cli.write("landing/a/t/_table.toml", settings);
    land(&cli, 0, "id,n\n0,0\n100,100\n");
    cli.ok("sync");
    cli
}

fn land(cli: &Cli, number: u32, csv: &str) {
    cli.write(&format!("landing/a/t/{number}.csv"), csv);
}

#[test]
fn after_a_skip_and_a_replay_the_table_is_as_if_the_bad_file_had_never_landed() {
    let applied = "_op,id,n,junk\ndelete,100,,\nupsert,77,0.5,x\n";
    let refused = "id,n\n77,many\n";
    // Only an append-only table shows a file that was applied twice.
    for (bad, append) in [(applied, false), (applied, true), (refused, true)] {
        let cli = fed(&format!("key = [\"id\"]\nappend = {append}"));
        land(&cli, 1, bad);
        for number in 2..=21 {
            land(&cli, number, &format!("id,n\n{},{number}\n", number % 15));
            if number % 10 == 1 {
                assert_eq!(cli.run("sync").code, Some(if bad == refused { 3 } else { 0 }));
            }
        }
        cli.ok("skip a.t 1.csv");
        cli.ok("sync");
        let report = cli.json("restore a.t --version 0 --replay");
        let undone = (if bad == refused { 2 } else { 1 }..=21).map(|it| format!("{it}.csv"));
        assert_eq!(report["undone"], undone.collect::<Value>());
        assert_eq!(cli.rows("a.t"), ["0|0", "100|100"]);
        cli.ok("sync");

        let good = [0].into_iter().chain(2..=21).filter(|number| append || *number > 6);
        let mut expected: Vec<_> = good.map(|number| format!("{}|{number}", number % 15)).collect();
        expected.push("100|100".to_owned());
        expected.sort();
        assert_eq!((cli.rows("a.t"), columns(&cli).as_str()), (expected, "id:long n:long"));
    }
}

#[test]
fn without_replay_no_file_waits_again_and_a_replay_can_be_undone() {
    let cli = fed("append = true");
    land(&cli, 1, "id,n\n1,1\n");
    cli.ok("sync");
    assert!(cli.ok("restore a.t --version 0").stdout.contains("1.csv"));
    cli.ok("sync");
    assert_eq!(cli.rows("a.t"), ["0|0", "100|100"]);
    for line in ["restore a.t --version 0 --replay", "restore a.t --version 1", "sync"] {
        cli.ok(line);
    }
    assert_eq!(cli.rows("a.t"), ["0|0", "100|100", "1|1"]);
    cli.ok("truncate a.t");
    cli.ok("sync");
    assert_eq!(cli.rows("a.t"), [""; 0]);
}

#[test]
fn a_replay_leaves_out_the_bad_rows_that_were_skipped() {
    let cli = fed("append = true");
    land(&cli, 1, "id,n\n1,1\n2,many\n");
    for line in ["skip a.t 1.csv --bad-rows", "restore a.t --version 0 --replay", "sync"] {
        cli.ok(line);
    }
    assert_eq!(cli.rows("a.t"), ["0|0", "100|100", "1|1"]);
}
