//! Drives the real `lakewright` binary against a fresh lake.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use arrow::array::RecordBatch;
use lakewright_core::host::Host;
use lakewright_core::schema::render;
use lakewright_core::storage::{ObjectInfo, Store};
use lakewright_core::table::Lake;
use serde_json::Value;
use tempfile::TempDir;

use crate::readers::{Read, TableReader};
use crate::services::{Backend, TestStore};

pub struct Cli {
    pub store: TestStore,
    /// The commands' working folder.
    pub folder: TempDir,
    /// What commands are given besides the store's variables.
    pub variables: BTreeMap<String, String>,
}

#[derive(Debug)]
pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// Cargo builds the binary beside the folder of the test binaries.
pub fn binary() -> PathBuf {
    let test = std::env::current_exe().unwrap();
    let binary = test.parent().and_then(Path::parent).unwrap().join("lakewright");
    assert!(binary.exists(), "{} is missing; run make test", binary.display());
    binary
}

/// The checkout's top folder.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

impl Cli {
    pub fn new(backend: Backend) -> Self {
        Self {
            store: TestStore::new(backend),
            folder: TempDir::new().unwrap(),
            variables: BTreeMap::new(),
        }
    }

    pub fn local() -> Self {
        Self::new(Backend::Folder)
    }

    pub fn lake_url(&self) -> String {
        self.store.child_url("lake")
    }

    pub fn table_url(&self, table: &str) -> String {
        format!("{}/{}", self.lake_url(), table.replace('.', "/"))
    }

    /// The same lake, for a look from inside.
    pub fn lake(&self) -> Lake {
        let host = Host::local(1 << 30, self.folder.path().to_owned());
        Lake::open(&self.lake_url(), self.store.options(), host).unwrap()
    }

    /// The paths of the lake's objects under `folder`, in order.
    pub fn objects(&self, folder: &str) -> Vec<String> {
        paths(&*self.lake().storage, folder)
    }

    /// Writes a file into the working folder.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    /// `line` is split at spaces, except between single quotes.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(binary());
        for (index, part) in line.split('\'').enumerate() {
            if index % 2 == 1 {
                command.arg(part)
            } else {
                command.args(part.split_whitespace())
            };
        }
        command.env_clear().envs(self.store.variables()).env("LAKEWRIGHT_LAKE", self.lake_url());
        command.env("AWS_EC2_METADATA_DISABLED", "true").current_dir(self.folder.path());
        command.envs(&self.variables);
        command
    }

    pub fn run(&self, line: &str) -> Output {
        Output::of(&mut self.command(line))
    }

    /// Runs a command that must succeed.
    #[track_caller]
    pub fn ok(&self, line: &str) -> Output {
        let output = self.run(line);
        assert_eq!(output.code, Some(0), "{line}: {}", output.stderr);
        output
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("--json {line}")).stdout).unwrap()
    }

    /// Runs a command that must exit with `code`, and say each of `words`.
    #[track_caller]
    pub fn fails(&self, line: &str, code: i32, words: &[&str]) {
        let output = self.run(line);
        assert_eq!(output.code, Some(code), "{line}: {output:?}");
        for word in words {
            assert!(output.stderr.contains(word), "{line}: no {word:?} in {}", output.stderr);
        }
    }

    /// Writes `content` into a file of this name, and applies it with these `flags`.
    #[track_caller]
    pub fn apply(&self, table: &str, (name, content): (&str, &str), flags: &str) -> Output {
        self.write(name, content);
        self.ok(&format!("apply {table} {name} {flags}"))
    }

    /// The lines that a command prints with `--format csv`, without the header.
    #[track_caller]
    pub fn csv(&self, line: &str) -> Vec<String> {
        self.ok(&format!("{line} --format csv")).stdout.lines().skip(1).map(str::to_owned).collect()
    }

    pub fn read(&self, reader: TableReader, table: &str) -> Read {
        Read::table(reader, self.table_url(table)).env(self.store.variables())
    }

    /// The rows, as [`lines`], on which an Iceberg and a Delta reader agree.
    #[track_caller]
    pub fn rows(&self, table: &str) -> Vec<String> {
        self.agreed(table, |read| read)
    }

    #[track_caller]
    pub fn rows_at(&self, table: &str, version: u64) -> Vec<String> {
        self.agreed(table, |read| read.version(version))
    }

    #[track_caller]
    fn agreed(&self, table: &str, refine: impl Fn(Read) -> Read) -> Vec<String> {
        let [iceberg, delta] =
            TableReader::BOTH.map(|reader| lines(&refine(self.read(reader, table)).rows().batch));
        assert_eq!(iceberg, delta, "Iceberg and Delta differ");
        iceberg
    }
}

impl Output {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }
}

impl From<std::process::Output> for Output {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes: Vec<u8>| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

/// The paths of the objects under `folder`, in order.
pub fn paths(store: &dyn Store, folder: &str) -> Vec<String> {
    let mut paths = Vec::new();
    let mut visit = |object: ObjectInfo| {
        paths.push(object.path);
        Ok(())
    };
    store.walk(folder, &mut visit).unwrap();
    paths.sort();
    paths
}

/// Each row as its cells with `|` between them, in sorted order.
pub fn lines(batch: &RecordBatch) -> Vec<String> {
    let line = |row| batch.columns().iter().map(|cells| render(cells, row)).collect::<Vec<_>>();
    let mut lines: Vec<_> = (0..batch.num_rows()).map(|row| line(row).join("|")).collect();
    lines.sort();
    lines
}
