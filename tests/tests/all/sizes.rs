//! Work that grows only with the batch: what is read, and what is held, counted rather than timed.

mod attempts;
mod backlog;
mod loads;
mod parts;
mod presumption;

use std::collections::BTreeMap;

use lakewright_core::steps::{self, Apply, Job, StageRequest};
use lakewright_tests::cli::Cli;
use lakewright_tests::readers::TableReader;
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaData, ParquetMetaDataReader};

const TABLE: &str = "s.t";

/// A key that is in no order and packs badly.
fn random_key(number: u64) -> String {
    let mix = |salt: u64| (number ^ salt).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
    format!("{:016x}{:016x}", mix(1).wrapping_mul(0xd6e8_feb8_6659_fd93), mix(2))
}

fn footers(cli: &Cli) -> Vec<ParquetMetaData> {
    let (lake, name) = (cli.lake(), TABLE.parse().unwrap());
    let table = lake.table(&name);
    let files = table.files(&lake.host, &table.head().unwrap().unwrap()).unwrap();
    let footer = |name: &str| {
        let bytes = lake.storage.get(&table.data_path(name)).unwrap().unwrap().0;
        let reader = ParquetMetaDataReader::new().with_page_index_policy(PageIndexPolicy::Required);
        reader.parse_and_finish(&bytes).unwrap()
    };
    files.iter().map(|file| footer(&file.name)).collect()
}

/// The lines of a command's log that have this text.
fn logged(cli: &Cli, line: &str, text: &str) -> Vec<String> {
    let output = cli.command(line).env("LAKEWRIGHT_LOG", "debug").output().unwrap();
    let log = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{log}");
    log.lines().filter(|line| line.contains(text)).map(str::to_owned).collect()
}

#[test]
fn random_keys_get_short_pages_and_other_columns_long_ones() {
    let cli = Cli::local();
    let rows = (0..5000).map(|n| format!("{},{n},{}\n", random_key(n), random_key(n + 9000)));
    cli.write("rows.csv", format!("id,n,other\n{}", rows.collect::<String>()));
    for (key, pages) in [("id", [20, 1, 1]), ("n", [1, 1, 1])] {
        cli.ok(&format!("apply {TABLE} rows.csv --key {key}"));
        let footer = footers(&cli).remove(0);
        let indexes = footer.offset_index().unwrap()[0].iter();
        assert_eq!(indexes.map(|it| it.page_locations().len()).collect::<Vec<_>>(), pages);
        assert_eq!(cli.rows(TABLE).len(), 5000);
        cli.ok(&format!("drop {TABLE} --yes"));
    }
}

#[test]
fn random_keys_in_many_partitions_are_each_staged_for_their_own_file() {
    for merge in ["copy-on-write", "merge-on-read"] {
        let cli = Cli::local();
        let mut rows: BTreeMap<_, _> = (0..4000).map(|n| (random_key(n), (n % 40, n))).collect();
        let lines = rows.iter().map(|(id, (part, n))| format!("{id},{part},{n}\n"));
        cli.write("rows.csv", format!("id,part,n\n{}", lines.collect::<String>()));
        cli.ok(&format!(
            "apply {TABLE} rows.csv --key id --set partition_by=part --set merge={merge}"
        ));

        // The second round meets the deletion vectors of the first, and takes many windows.
        for round in [1, 2] {
            let mut csv = "_op,id,part,n\n".to_owned();
            for n in (3000..4600).step_by(round as usize + 2) {
                let (id, part) = (random_key(n), if n % 7 == 0 { 99 } else { n % 40 });
                let op =
                    ["upsert", "upsert", "upsert", "update", "delete"][((n + round) % 5) as usize];
                csv += &format!("{op},{id},{part},{round}\n");
                match op {
                    "delete" => drop(rows.remove(&id)),
                    "update" if !rows.contains_key(&id) => {}
                    _ => drop(rows.insert(id, (part, round))),
                }
            }
            let path = cli.write("changes.csv", &csv);
            if round == 1 {
                let reads =
                    logged(&cli, &format!("apply {TABLE} changes.csv"), "reading a staged block");
                let count = |line: &String| line.rsplit("changes=").next()?.parse::<usize>().ok();
                let read: usize = reads.iter().map(|line| count(line).unwrap()).sum();
                // Under merge-on-read, the new version of each stored row is staged for commit too.
                let displaced = if merge == "merge-on-read" { 1000 / 3 } else { 0 };
                assert!((300..=csv.lines().count() + displaced).contains(&read), "{merge}: {read}");
            } else {
                let (mut lake, mut apply) = (cli.lake(), Apply::default());
                lake.host.memory_bytes = 1 << 16;
                apply.files = vec![path.to_str().unwrap().to_owned()];
                let request = StageRequest::new(TABLE.parse().unwrap(), Job::Apply(apply));
                steps::run(&lake, &request).unwrap();
            }
            let expected = rows.iter().map(|(id, (part, n))| format!("{id}|{part}|{n}"));
            assert!(cli.rows(TABLE) == expected.collect::<Vec<_>>(), "{merge}");
        }
        cli.ok("verify --deep");
    }
}

#[test]
fn an_update_may_make_a_row_group_many_times_the_memory() {
    let cli = Cli::local();
    let body = |id: u64| random_key(id).repeat(2000);
    let narrow = (0..600).map(|id| format!("{id},{},\n", id * 2));
    cli.write("rows.csv", format!("id,n,body\n{}", narrow.collect::<String>()));
    cli.ok(&format!("apply {TABLE} rows.csv --key id --column body:string"));
    let long = (0..600).map(|id| format!("{id},{}\n", body(id)));
    cli.write("long.csv", format!("id,body\n{}", long.collect::<String>()));
    let report = cli.json(&format!("--memory-limit 16MB apply {TABLE} long.csv --op update"));
    assert_eq!(report["updated"], 600);
    let groups = footers(&cli).into_iter().flat_map(|footer| footer.row_groups().to_vec());
    assert!(groups.map(|group| group.total_byte_size()).all(|bytes| bytes < 4 << 20));
    let mut expected: Vec<_> = (0..600).map(|id| format!("{id}|{}|{}", id * 2, body(id))).collect();
    expected.sort();
    assert!(cli.rows(TABLE) == expected);
}

#[test]
fn sparse_rows_make_few_row_groups() {
    let cli = Cli::local();
    let rows = (0..20_000).map(|id| format!("{{\"id\":{id},\"f{}\":{id}}}\n", id % 500));
    cli.write("rows.jsonl", rows.collect::<String>());
    cli.ok(&format!("--memory-limit 32MB apply {TABLE} rows.jsonl --key id"));
    assert_eq!(footers(&cli).iter().map(ParquetMetaData::num_row_groups).sum::<usize>(), 1);
    for reader in TableReader::BOTH {
        let rows = cli.read(reader, TABLE).rows().batch;
        let values = rows.columns()[1..].iter().map(|column| column.len() - column.null_count());
        assert_eq!(values.collect::<Vec<_>>(), [40; 500]);
    }
}
