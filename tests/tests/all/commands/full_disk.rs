//! On a full disk, a command fails, and what clean-up says is safe to delete by hand is safe.

use std::io::{self, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use lakewright_core::storage::{Listing, ObjectInfo, Put, PutMode, Storage, Store, Upload};
use lakewright_core::{DropOptions, Error, ExpireOptions, Lake, Result, SweepOptions, TableName};
use lakewright_tests::cli::{Cli, Output};

use super::rows;

/// A folder in which no file can be written.
struct Full(Storage);

fn no_space<T>() -> Result<T> {
    Err(Error::failed("writing").with_source(io::Error::from(io::ErrorKind::StorageFull)))
}

impl Store for Full {
    fn put(&self, _: &str, _: Bytes, _: PutMode) -> Result<Put> {
        no_space()
    }

    fn upload(&self, _: &str) -> Result<Box<dyn Upload>> {
        no_space()
    }

    fn url(&self, path: &str) -> String {
        self.0.url(path)
    }

    fn head(&self, path: &str) -> Result<Option<ObjectInfo>> {
        self.0.head(path)
    }

    fn get(&self, path: &str) -> Result<Option<(Bytes, ObjectInfo)>> {
        self.0.get(path)
    }

    fn read_ranges(&self, path: &str, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.0.read_ranges(path, ranges)
    }

    fn download(&self, object: &ObjectInfo, out: &mut dyn Write) -> Result<bool> {
        self.0.download(object, out)
    }

    fn list(&self, folder: &str) -> Result<Listing> {
        self.0.list(folder)
    }

    fn walk(&self, folder: &str, visit: &mut dyn FnMut(ObjectInfo) -> Result<()>) -> Result<()> {
        self.0.walk(folder, visit)
    }

    fn delete(&self, paths: &[String]) -> Result<()> {
        self.0.delete(paths)
    }

    fn local_path(&self, path: &str) -> Option<PathBuf> {
        self.0.local_path(path)
    }
}

/// `s.t` with three versions, each with a data file of its own, and the same lake on a full disk.
fn full_lake() -> (Cli, Lake, TableName) {
    let cli = Cli::local();
    for value in ["a", "b", "c"] {
        cli.write("a.csv", format!("id,v\n1,{value}\n"));
        cli.ok("apply s.t a.csv --key id");
    }
    let mut lake = cli.lake();
    lake.storage = Arc::new(Full(lake.storage));
    (cli, lake, "s.t".parse().unwrap())
}

/// Deletes every file at or under the paths that the remedy names, and counts the data files.
fn follow_advice(cli: &Cli, error: &Error) -> usize {
    let advice = error.remedy().unwrap();
    assert!(advice.contains("safe to delete by hand"), "{error}");
    let storage = cli.lake().storage;
    let words = advice.split([' ', ',']).map(|word| word.trim_end_matches('.'));
    let places: Vec<_> = words.filter(|word| word.starts_with('/')).collect();
    let mut named = cli.objects("");
    named.retain(|path| places.iter().any(|it| storage.local_path(path).unwrap().starts_with(it)));
    storage.delete(&named).unwrap();
    named.iter().filter(|path| path.ends_with(".parquet")).count()
}

#[test]
fn expire_names_the_files_of_the_versions_that_it_would_drop() {
    let (cli, lake, table) = full_lake();
    let mut options = ExpireOptions::default();
    options.retention = Some(Duration::ZERO);
    assert_eq!(follow_advice(&cli, &lake.expire(Some(&table), &options).unwrap_err()), 2);
    cli.ok("expire s.t --retention 0s");
    cli.ok("verify --deep");
    assert_eq!(rows(&cli, "s.t"), ["1,c"]);
}

#[test]
fn expire_names_no_old_file_that_a_restore_has_brought_back() {
    let (cli, lake, _) = full_lake();
    cli.ok("restore s.t --version 0");
    cli.ok("alter s.t --set retention=0s");
    let reports = lake.expire(None, &ExpireOptions::default()).unwrap();
    assert!(follow_advice(&cli, reports.tables[0].1.as_ref().unwrap_err()) >= 2);
    cli.ok("expire");
    cli.ok("verify --deep");
    assert_eq!(rows(&cli, "s.t"), ["1,a"]);
}

#[test]
fn orphan_sweep_names_only_files_that_no_version_has() {
    let (cli, lake, table) = full_lake();
    let orphan = "s/t/data/00000000-0000-4000-8000-000000000000.parquet";
    let _ = cli.lake().storage.put(orphan, "litter".into(), PutMode::Create).unwrap();
    let mut options = SweepOptions::default();
    options.min_age = Some(Duration::ZERO);
    assert_eq!(follow_advice(&cli, &lake.orphan_sweep(Some(&table), &options).unwrap_err()), 1);
    cli.ok("orphan-sweep --min-age 0s");
    for version in 0..3 {
        cli.ok(&format!("query 'FROM s.t' --version {version}"));
    }
}

#[test]
fn drop_succeeds_once_the_data_files_that_it_names_are_gone() {
    let (cli, lake, table) = full_lake();
    let error = lake.drop_table(&table, &DropOptions::default()).unwrap_err();
    assert_eq!(follow_advice(&cli, &error), 3);
    cli.ok("drop s.t --yes");
    cli.ok("verify");
}

#[test]
fn a_result_that_cannot_be_written_is_a_failure_in_every_format() {
    let cli = Cli::local();
    cli.apply("s.t", ("1.csv", "id\n1\n"), "--key id");
    for format in ["table", "csv", "json", "parquet"] {
        let full_disk = std::fs::File::options().write(true).open("/dev/full").unwrap();
        let mut command = cli.command(&format!("query --format {format}"));
        let output = Output::of(command.arg("FROM s.t").stdout(full_disk));
        assert_eq!(output.code, Some(1), "{format}");
        assert!(output.stderr.contains("writing to standard output"), "{}", output.stderr);
    }
}
