//! A backlog that takes many batches, since its types drift.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use lakewright_core::host::Progress;
use lakewright_core::steps::{self, Turn};
use lakewright_core::storage::{Memory, PutMode, Store};
use lakewright_tests::cli::Cli;
use lakewright_tests::simulation::tap::{Call, Tap, Verb, Verdict, Weather};

use super::{TABLE, logged};

const SETTINGS: &str = "key = ['id']\non_type_conflict = 'widen'";
const FILES_PER_BATCH: usize = 10;

/// The path and the text of a file with one row. Every tenth file turns one more column into text.
fn drifting(file: usize, id: usize) -> (String, String) {
    let header: String = (1..20).map(|column| format!(",c{column}")).collect();
    let cells = (1..20).map(|column| if file >= column * FILES_PER_BATCH { ",x" } else { ",1" });
    (format!("s/t/{file:03}.csv"), format!("id{header}\n{id}{}\n", cells.collect::<String>()))
}

fn put(zone: &Memory, (path, text): (String, String)) {
    zone.put(&path, text.into(), PutMode::Overwrite).map(drop).unwrap();
}

fn zone_with(files: usize) -> Memory {
    let zone = Memory::default();
    put(&zone, ("s/t/_table.toml".into(), SETTINGS.into()));
    (0..files).for_each(|file| put(&zone, drifting(file, file)));
    zone
}

fn versions(cli: &Cli) -> usize {
    cli.json("history s.t").as_array().unwrap().len()
}

#[test]
fn its_files_are_not_read_again_for_every_batch() {
    const FILES: usize = 200;
    let cli = Cli::local();
    cli.write("landing/s/t/_table.toml", SETTINGS);
    for (path, text) in (0..FILES).map(|file| drifting(file, file)) {
        let path = cli.write(&format!("landing/{path}"), text);
        std::fs::File::open(path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    }
    cli.ok("init --landing landing");
    let surveys = logged(&cli, "sync", "surveyed a change file").len();
    assert!((FILES..FILES * 10).contains(&surveys), "{surveys}");
    assert_eq!((cli.rows(TABLE).len(), versions(&cli)), (FILES, FILES / FILES_PER_BATCH));
}

#[derive(Default)]
struct Listings(AtomicUsize);

impl Weather for Listings {
    fn before(&self, call: &Call) -> Verdict {
        self.0.fetch_add(usize::from(call.verb == Verb::Walk), Ordering::Relaxed);
        Verdict::Pass
    }
}

#[test]
fn its_folder_is_not_listed_again_for_every_batch() {
    let listings_for = |batches: usize| {
        let (cli, listings) = (Cli::local(), Arc::new(Listings::default()));
        cli.ok("init");
        let (mut lake, inner) = (cli.lake(), zone_with(batches * FILES_PER_BATCH));
        let root = "memory://landing".to_owned();
        lake.landing =
            Some(Arc::new(Tap { inner, root, landing: true, weather: listings.clone() }));
        steps::sync(&lake, &TABLE.parse().unwrap(), Turn::Wait).unwrap();
        assert_eq!(versions(&cli), batches);
        listings.0.load(Ordering::Relaxed)
    };
    assert_eq!(listings_for(8), listings_for(1));
}

#[test]
fn the_same_sync_applies_what_changes_between_its_batches() {
    let (cli, zone) = (Cli::local(), zone_with(40));
    cli.ok("init");
    let (mut lake, batches) = (cli.lake(), AtomicUsize::new(0));
    lake.landing = Some(Arc::new(zone.clone()));
    lake.host.progress = Arc::new(move |progress| {
        let is_batch = matches!(progress, Progress::Begin { phase: "Fetching", .. });
        if is_batch && batches.fetch_add(1, Ordering::Relaxed) == 1 {
            put(&zone, drifting(25, 1025));
            zone.delete(&[drifting(33, 33).0]).unwrap();
            put(&zone, drifting(40, 40));
        }
    });
    let report = steps::sync(&lake, &TABLE.parse().unwrap(), Turn::Wait).unwrap();
    assert!(!report.warnings.iter().any(|it| it.contains("written")), "{:?}", report.warnings);
    let id = |row: &String| row.split('|').next().unwrap().parse().unwrap();
    let mut ids: Vec<usize> = cli.rows(TABLE).iter().map(id).collect();
    ids.sort_unstable();
    assert_eq!(ids, Vec::from_iter((0..=40).filter(|id| ![25, 33].contains(id)).chain([1025])));
}
