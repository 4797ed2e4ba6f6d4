//! A file that is too large to be surveyed whole, and whose last row is unlike the others.

use std::time::{Duration, Instant};

use lakewright_core::steps::{Job, StageRequest};
use lakewright_tests::roles;

use super::loads::{KEYED, landed};
use super::{TABLE, footers, logged, random_key};

const ROWS: u64 = 120_000;
const SETTINGS: &str = "target_file_size = '1MB'\ncolumns = ['n:int']";

/// About 20 MB, in the order of its key.
fn csv(last_row: &str) -> [(&'static str, String); 1] {
    let row = |n| format!("{n},{n},{n},{}\n", random_key(n).repeat(5));
    [("1.csv", format!("id,n,m,note\n{}{last_row}\n", (1..=ROWS).map(row).collect::<String>()))]
}

#[test]
fn a_late_wider_value_or_lower_key_has_it_read_again_and_leaves_no_orphan() {
    for (last_row, is_read_again, sum) in [
        ("200000,0,0,x", false, "7200060000"),
        ("200000,0,0.5,x", true, "7200060000.5000000000"),
        ("1,0,0,x", true, "7200059999"),
    ] {
        let cli = landed(&format!("{KEYED}{SETTINGS}"), &csv(last_row));
        assert_eq!(!logged(&cli, "sync", "surveying the whole").is_empty(), is_read_again);
        assert_eq!(cli.csv(&format!("query 'SELECT sum(m) FROM {TABLE}'")), [sum]);
        assert_eq!(cli.objects("s/t/data").len(), footers(&cli).len());
    }
}

#[test]
fn a_late_fault_is_named_and_leaves_no_data_file_even_under_a_functions_role() {
    let cli = landed(&format!("{KEYED}{SETTINGS}"), &csv("200000,many,0,x"));
    cli.fails("sync", 3, &[&format!("line {}", ROWS + 2), "many"]);
    let mut lake = cli.lake();
    lake.options.deadline = Some(Instant::now() + Duration::from_mins(15));
    let reply = roles::stage(&lake, &StageRequest::new(TABLE.parse().unwrap(), Job::Sync));
    assert!(format!("{reply:?}").contains("many"), "{reply:?}");
    assert_eq!(cli.objects("s/t/data"), [""; 0]);
}
