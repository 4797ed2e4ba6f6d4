//! One large file, which many tasks read. Each gives what one task would.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use lakewright_core::steps::Status;
use lakewright_tests::cli::Cli;
use lakewright_tests::readers::TableReader;
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;

use super::loads::{KEYED, gzip, land, landed, sync, turn, versions};
use super::{TABLE, logged, random_key};

const IN_PARTS: &str = "piece_size = '64KB'\n";
const ROWS: u64 = 20_000;

/// About 1 MB, with `cells` after each row's key. The last rows overwrite the first.
fn csv(header: &str, cells: impl Fn(u64) -> String) -> String {
    let row = |n| format!("{},{}\n", random_key(n % (ROWS - 100)), cells(n));
    format!("id,{header}\n{}", (0..ROWS).map(row).collect::<String>())
}

fn plain_csv() -> String {
    csv("n,note", |n| format!("{n},\"two\nlines, {}\"", random_key(n + ROWS)))
}

/// In 20 row groups.
fn parquet() -> Vec<u8> {
    let keys = StringArray::from_iter_values((0..ROWS).map(random_key));
    let batch = RecordBatch::try_from_iter([("id", Arc::new(keys) as ArrayRef)]).unwrap();
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(1000)).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

/// The rows and the types, the warnings, and what blocks the table.
fn outcome(cli: &Cli) -> String {
    let report = sync(&cli.lake());
    if let Some(blocked) = report.blocked {
        return blocked.to_string().replace(cli.folder.path().to_str().unwrap(), "");
    }
    let schema = cli.read(TableReader::Deltalake, TABLE).rows().batch.schema();
    let rows = BuildHasherDefault::<DefaultHasher>::default().hash_one(cli.rows(TABLE));
    assert_eq!(versions(cli), 1);
    let inserted = report.counts.inserted;
    format!("{rows} {:?} inserted: {inserted} {:?}", schema.fields(), report.warnings)
}

/// Compares a load in parts with one step, and gives the outcome.
#[track_caller]
fn assert_as_one_step(settings: &str, file: (&str, impl AsRef<[u8]>)) -> String {
    let files = [file];
    let in_parts = outcome(&landed(&format!("{KEYED}{IN_PARTS}{settings}"), &files));
    assert_eq!(in_parts, outcome(&landed(&format!("{KEYED}{settings}"), &files)));
    in_parts
}

#[test]
fn many_tasks_read_one_file_however_it_is_packed() {
    let text = plain_csv();
    let lines = (0..ROWS).map(|n| format!("{{\"id\":\"{}\",\"n\":{n}}}\n", random_key(n)));
    let utf16 = "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes);
    for file in [
        ("1.csv", text.clone().into_bytes()),
        ("1.csv", text.replace('\n', "\r\n").into_bytes()),
        ("1.csv.gz", gzip(text.as_bytes())),
        ("1.csv", utf16.collect()),
        ("1.jsonl", lines.collect::<String>().into_bytes()),
        ("1.parquet", parquet()),
    ] {
        let cli = landed(&format!("{KEYED}{IN_PARTS}"), std::slice::from_ref(&file));
        let log = logged(&cli, "sync", "read_part{");
        let numbers = log.iter().filter_map(|it| it.split("read_part{").nth(1)?.split('}').next());
        let parts = numbers.collect::<BTreeSet<_>>().len();
        assert!(parts >= 8, "{} was read in {parts} parts", file.0);
        assert_as_one_step("", file);
    }
}

#[test]
fn a_late_row_decides_the_types_of_all_parts() {
    let cells = |n| match n {
        9000 => "0.5,,1,1".to_owned(),
        15_000 => "1,2024-01-01,007,1".to_owned(),
        19_000 => "1,,1,1.123456789012".to_owned(),
        _ => format!("{n},,{n},{n}.50"),
    };
    let outcome = assert_as_one_step("", ("1.csv", csv("a,b,c,d", cells)));
    assert!(outcome.contains("Date32"), "{outcome}");

    let late = |n| if n == 17_000 { ",\"late\":true" } else { "" };
    let lines = (0..ROWS).map(|n| format!("{{\"id\":\"{}\"{}}}\n", random_key(n), late(n)));
    assert!(assert_as_one_step("", ("1.jsonl", lines.collect::<String>())).contains("late"));
}

#[test]
fn a_quoted_value_that_looks_like_rows_is_not_cut() {
    let rows = (0..5000).map(|n| format!("{},{n},inner\n", random_key(n + 2 * ROWS)));
    let value = format!("\"{}\"", rows.collect::<String>());
    let text =
        csv("n,note", |n| format!("{n},{}", if n % 8000 == 4000 { &value } else { "outer" }));
    assert!(assert_as_one_step("", ("1.csv", text)).contains("inserted: 19900"));
}

#[test]
fn the_first_fault_is_named_with_its_line_in_the_whole_file() {
    for (settings, fault) in [("columns = ['n:int']", "x,\"a\nb\""), ("", "1,\"a\nb\",more")] {
        let cells = |n| if n % 6000 == 5999 { fault.to_owned() } else { format!("{n},\"a\nb\"") };
        let outcome = assert_as_one_step(settings, ("1.csv", csv("n,note", cells)));
        assert!(outcome.contains("line 12000"), "{outcome}");
    }
}

#[test]
fn a_late_byte_that_is_no_utf8_gives_the_encoding_of_the_whole_file() {
    let mut text = plain_csv().into_bytes();
    text.extend(b"z,1,caf\xe9 cr\xe8me br\xfbl\xe9e\n");
    assert!(assert_as_one_step("", ("1.csv", text)).contains("inserted: 19901"));
}

#[test]
fn a_file_that_was_read_in_parts_is_known_by_its_hash() {
    let cli = landed(&format!("{KEYED}{IN_PARTS}"), &[("1.csv", plain_csv())]);
    cli.ok("sync");
    land(&cli, "1.csv", plain_csv());
    assert_eq!((sync(&cli.lake()).status, versions(&cli)), (Status::Idle, 1));
}

#[test]
fn a_round_of_parts_is_taken_up_again() {
    let file = [("1.csv.gz", gzip(plain_csv().as_bytes()))];
    let cli = landed(&format!("{KEYED}{IN_PARTS}"), &file);
    let lake = cli.lake();
    for _round in ["opening", "parts"] {
        assert!(turn(&lake, |task| task % 2 == 0).1.is_err());
        assert_eq!(turn(&lake, |task| task % 2 == 1).1.unwrap().status, Status::Loading);
    }
    assert_eq!(outcome(&cli), outcome(&landed(KEYED, &file)));
    assert_eq!(cli.objects("_lakewright/work"), [""; 0]);
}
