//! Backlogs that are too large for one step. Each gives what one step with room for all would.

use std::io::Write;

use lakewright_core::steps::{
    self, Job, MergeFileRequest, Report, StageReply, StageRequest, Status, Turn,
};
use lakewright_core::table::Lake;
use lakewright_tests::cli::Cli;
use lakewright_tests::readers::TableReader;

use super::{TABLE, random_key};

pub const KEYED: &str = "key = ['id']\n";
const IN_PIECES: &str = "piece_size = '10B'\n";

pub fn landed(settings: &str, files: &[(impl AsRef<str>, impl AsRef<[u8]>)]) -> Cli {
    let cli = Cli::local();
    cli.write("landing/s/t/_table.toml", settings);
    files.iter().for_each(|(name, content)| land(&cli, name.as_ref(), content));
    cli.ok("init --landing landing");
    cli
}

pub fn land(cli: &Cli, name: &str, content: impl AsRef<[u8]>) {
    let path = cli.write(&format!("landing/s/t/{name}"), content);
    std::fs::File::open(path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
}

fn numbered<T>(files: impl IntoIterator<Item = T>) -> Vec<(String, T)> {
    (1..).map(|number| format!("{number:03}.csv")).zip(files).collect()
}

fn on_disk_of(cli: &Cli, disk_bytes: u64) -> Lake {
    let mut lake = cli.lake();
    (lake.host.memory_bytes, lake.host.disk_bytes) = (4 << 20, disk_bytes);
    lake
}

pub fn sync(lake: &Lake) -> Report {
    steps::sync(lake, &TABLE.parse().unwrap(), Turn::Wait).unwrap()
}

pub fn versions(cli: &Cli) -> usize {
    cli.json("history s.t").as_array().unwrap().len()
}

/// One turn of an orchestrator, which leaves out the tasks that `runs` rejects. Returns how many tasks
/// stage named, and commit's reply.
pub fn turn(lake: &Lake, runs: impl Fn(usize) -> bool) -> (usize, lakewright_core::Result<Report>) {
    let request = StageRequest::new(TABLE.parse().unwrap(), Job::Sync);
    let StageReply::Merge { plan, tasks } = steps::stage(lake, &request).unwrap() else {
        panic!("there is nothing to do")
    };
    for task in (0..tasks).filter(|task| runs(*task)) {
        steps::merge_file(lake, &MergeFileRequest { plan: plan.clone(), task }).unwrap();
    }
    (tasks, steps::commit(lake, &plan))
}

/// Twelve files of 2,000 rows, each of which overwrites half of the one before.
fn overlapping_files() -> (Vec<(String, String)>, Vec<String>) {
    let file = |file: u64| {
        let lines =
            (file * 1000..file * 1000 + 2000).map(|n| format!("{},{file}\n", random_key(n)));
        format!("id,file\n{}", lines.collect::<String>())
    };
    let rows = (0..13_000).map(|n| format!("{}|{}", random_key(n), (n / 1000).min(11)));
    let mut rows: Vec<_> = rows.collect();
    rows.sort();
    (numbered((0..12).map(file)), rows)
}

#[test]
fn three_calls_make_one_version_of_a_backlog_that_is_larger_than_the_disk() {
    let (files, rows) = overlapping_files();
    let cli = landed(KEYED, &files);
    let lake = on_disk_of(&cli, 600_000);
    let turns = [(); 4].map(|()| turn(&lake, |_| true)).map(|(tasks, it)| (tasks, it.unwrap()));
    let [(1, _), (11, _), (4.., _), (0, report)] = &turns else { panic!("{turns:?}") };
    assert!(turns[..3].iter().all(|(_, it)| it.status == Status::Loading && it.more));
    assert_eq!((report.counts.inserted, report.more, versions(&cli)), (13_000, false, 1));
    assert!(cli.rows(TABLE) == rows);
    assert_eq!(cli.objects("_lakewright/work"), [""; 0]);
    cli.ok("verify --deep");
    assert_eq!(sync(&lake).status, Status::Idle);
}

#[test]
fn a_load_meets_the_stored_rows() {
    let (files, rows) = overlapping_files();
    let cli = landed(KEYED, &files[..1]);
    cli.ok("sync");
    files[1..].iter().for_each(|(name, content)| land(&cli, name, content));
    let lake = on_disk_of(&cli, 600_000);
    (0..3).for_each(|_| drop(turn(&lake, |_| true)));
    let counts = turn(&lake, |_| true).1.unwrap().counts;
    assert_eq!((counts.inserted, counts.updated), (11_000, 1000));
    assert!(cli.rows(TABLE) == rows);
    cli.ok("verify --deep");
}

#[test]
fn a_round_is_taken_up_again_and_after_three_tries_the_load_is_made_smaller() {
    let (files, rows) = overlapping_files();
    let cli = landed(KEYED, &files);
    let lake = on_disk_of(&cli, 600_000);
    turn(&lake, |_| true).1.unwrap();
    // Each try runs other tasks, and the last task never runs.
    for attempt in 0..4 {
        let (tasks, reply) = turn(&lake, |task| task < 10 && task % 4 == attempt);
        assert_eq!(tasks, 11);
        assert!(reply.unwrap_err().to_string().contains("has not reported"));
    }
    assert_eq!([(); 2].map(|()| turn(&lake, |_| true).0), [1, 2]);
    sync(&lake);
    assert!(cli.rows(TABLE) == rows);
}

#[test]
fn a_load_starts_again_when_a_file_or_the_settings_change_under_it() {
    let files = numbered(["id,v\n1,01\n", "id,v\n2,2\n", "id,v\n3,NA\n"]);
    let cli = landed(&format!("{KEYED}{IN_PIECES}"), &files);
    (0..3).for_each(|_| drop(turn(&cli.lake(), |_| true)));
    land(&cli, "002.csv", "id,v\n2,two\n");
    (0..3).for_each(|_| drop(turn(&cli.lake(), |_| true)));
    cli.write("landing/s/t/_table.toml", format!("{KEYED}{IN_PIECES}null = 'NA'"));
    cli.ok("sync");
    assert_eq!(cli.rows(TABLE), ["1|01", "2|two", "3|NULL"]);
}

/// The rows and the types that these files give, and what blocks the table.
fn outcome(settings: &str, files: &[(String, &str)]) -> (Cli, String) {
    let cli = landed(settings, files);
    let blocked = sync(&cli.lake()).blocked.map(|error| error.to_string());
    let schema = cli.read(TableReader::Deltalake, TABLE).rows().batch.schema();
    let outcome = format!("{:?} {:?} {blocked:?}", cli.rows(TABLE), schema.fields());
    (cli, outcome)
}

#[test]
fn types_and_refusals_are_those_of_one_step() {
    let widen = "on_type_conflict = 'widen'\n";
    let local_times = "delta.timestamp_ntz = true\n";
    let cases: [(&str, &[&str], usize); 8] = [
        ("", &["id,a\n1,1\n", "id,a,b\n2,2,x\n", "_op,id,a\nupdate,2,7\n"], 1),
        (
            local_times,
            &[
                "id,a\n1,\n2,\n",
                "id,a\n3,\n4,\n",
                "id,a\n1,2024-01-01\n",
                "id,a\n2,2024-01-01 10:00:00\n",
            ],
            1,
        ),
        ("", &["id,a\n1,1.5\n", "id,a\n2,1.123456789012\n", "id,a\n3,2\n"], 1),
        (widen, &["id,a\n1,1.50\n", "id,a\n2,2.5\n", "id,a\n3,x\n", "id,a\n4,1.50\n"], 2),
        ("", &["id,a\n1,1\n", "id,a\n2,2\n", "id,a\n3,3\n4,x\n", "id,a\n5,5\n"], 1),
        ("", &["id,a\n1,1\n", "id,a\n2,2\n3,3,3\n", "id,a,b\n5,5,5\n"], 1),
        (
            "",
            &["id\n1\n11\n", "id,a\n2,1\n", "id,b\n3,1\n", "id,c\n4,1\n", "id,d\n5,1\n", "id\n6\n"],
            2,
        ),
        ("", &["id,a\n", "id,a\n1,1\n", "_op,id\ndelete,1\n", "id,a\n2,2\n"], 1),
    ];
    for (settings, files, expected_versions) in cases {
        let files = numbered(files.iter().copied());
        let (cli, in_pieces) = outcome(&format!("{KEYED}{IN_PIECES}{settings}"), &files);
        assert_eq!(in_pieces, outcome(&format!("{KEYED}{settings}"), &files).1);
        assert_eq!(versions(&cli), expected_versions, "{files:?}");
    }
}

#[test]
fn a_key_that_two_pieces_of_a_full_load_have_is_refused() {
    let settings = format!("{KEYED}{IN_PIECES}source = 'dms'\ncolumns = ['id:long', 'v:string']");
    let files = [
        ("LOAD00000001.csv", "1,one\n2,two\n"),
        ("LOAD00000002.csv", "3,three\n2,again\n"),
        ("20240101-000000000.csv", "U,1,first\n"),
    ];
    let cli = landed(&settings, &files);
    cli.fails("sync", 3, &["the full load has the key \"2\" twice", "set key"]);
    land(&cli, "LOAD00000002.csv", "3,three\n4,four\n");
    cli.ok("sync");
    assert_eq!(cli.rows(TABLE), ["1|first", "2|two", "3|three", "4|four"]);
    assert_eq!(versions(&cli), 1);
}

#[test]
fn status_foresees_a_key_that_two_files_of_a_full_load_have() {
    let settings = format!("{KEYED}source = 'dms'\ncolumns = ['id:long', 'v:string']");
    let files = [("LOAD00000001.csv", "1,one\n2,two\n"), ("LOAD00000002.csv", "2,again\n")];
    let status = landed(&settings, &files).run("status --check");
    assert!(status.code == Some(1) && status.stdout.contains("\"2\" twice"), "{status:?}");
}

#[test]
fn a_key_that_an_earlier_batch_of_a_full_load_has_stored_is_refused() {
    for pieces in ["", IN_PIECES] {
        let settings = format!("{KEYED}{pieces}source = 'dms'\ncolumns = ['id:long', 'v:string']");
        let cli = landed(&settings, &[("LOAD00000001.csv", "1,one\n5,five\n")]);
        cli.ok("sync");
        land(&cli, "LOAD00000002.csv", "3,three\n5,again\n");
        cli.fails("sync", 3, &["the full load has the key \"5\" twice"]);
        assert_eq!(cli.rows(TABLE), ["1|one", "5|five"]);

        // Rows that a person has applied are not the load's, and it may overwrite them.
        cli.write("own.csv", "I,3,mine\n");
        cli.ok("apply s.t own.csv");
        land(&cli, "LOAD00000002.csv", "3,three\n4,four\n");
        cli.ok("sync");
        assert_eq!(cli.rows(TABLE), ["1|one", "3|three", "4|four", "5|five"]);
    }
}

const LARGE_ROWS: u64 = 60_000;

/// About 5 MB, in which each row has two lines and the last alone makes `n` a decimal.
fn large_csv(last_row: &str) -> String {
    let row = |n| format!("{},{n},\"a line\n{n},and \"\"another\"\" é\"\n", random_key(n));
    format!("id,n,note\n{}{last_row}", (0..LARGE_ROWS).map(row).collect::<String>())
}

pub fn gzip(content: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn one_file_that_is_larger_than_the_disk_loads_however_it_is_packed() {
    let csv = large_csv("z,0.5,last\n");
    let roomy = landed(KEYED, &[("1.csv", &csv)]);
    roomy.ok("sync");
    let (expected, data) = (roomy.rows(TABLE), roomy.objects("s/t/data"));
    let parquet = roomy.lake().storage.get(&data[0]).unwrap().unwrap().0;
    let utf16: Vec<_> =
        "\u{feff}".encode_utf16().chain(csv.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let packed = [
        ("1.csv", csv.clone().into_bytes()),
        ("1.csv.gz", gzip(csv.as_bytes())),
        ("1.txt.zst", zstd::encode_all(&utf16[..], 1).unwrap()),
        ("1.parquet", parquet.into()),
    ];
    for file in packed {
        let cli = landed(KEYED, std::slice::from_ref(&file));
        let report = sync(&on_disk_of(&cli, 2_500_000));
        assert_eq!(report.counts.inserted, LARGE_ROWS + 1, "{}: {report:?}", file.0);
        assert!(cli.rows(TABLE) == expected && versions(&cli) == 1, "{}", file.0);
    }
}

#[test]
fn a_fault_at_the_end_of_a_file_that_is_larger_than_the_disk_is_named_with_its_line() {
    let csv = large_csv("z,1,last,and more\n");
    let packed = gzip(csv.as_bytes());
    let line = format!("line {}", 2 * LARGE_ROWS + 2);
    for (content, words) in [(&packed[..], &*line), (&packed[..packed.len() - 9], "cut off")] {
        let cli = landed(KEYED, &[("1.csv.gz", content)]);
        let blocked = sync(&on_disk_of(&cli, 2_500_000)).blocked.unwrap().to_string();
        assert!(blocked.contains("1.csv.gz") && blocked.contains(words), "{blocked}");
    }
}
