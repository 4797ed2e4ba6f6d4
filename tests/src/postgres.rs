//! A PostgreSQL server for one test, on a loopback port. Its superuser `shop` needs no password, and
//! every other user does.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::cli::Output;
use crate::tools::{Daemon, is_root, isolate, succeed, tool};

const NOBODY: u32 = 65534;
const ACCESS: &str = "host all shop 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n";
/// Starts the server again for as long as a file asks for that. QUIT is the immediate shutdown, which
/// also ends the backends and frees the shared memory.
const SUPERVISOR: &str = r#"
trap 'kill -s QUIT "$server"; wait "$server"; exit' TERM
while :; do
  "$@" &
  server=$!
  wait "$server"
  rm restart || exit
done
"#;

pub struct Postgres {
    server: Daemon,
    pub folder: PathBuf,
}

/// A program that runs in `folder` as the server's user, since PostgreSQL does not run as root.
fn program(name: &str, folder: &Path) -> Command {
    // For root, it is a link to a folder that every user can enter.
    let mut command =
        Command::new(tool("postgresql").canonicalize().unwrap().join("bin").join(name));
    if folder.metadata().is_ok_and(|it| it.uid() == NOBODY) {
        command.uid(NOBODY).gid(NOBODY);
    }
    isolate(&mut command, folder);
    command
}

/// For [`Daemon::start`].
pub fn prepare(server: &mut Command, folder: &Path, port: u16) {
    if is_root(folder) {
        chown(folder, Some(NOBODY), Some(NOBODY)).unwrap();
        server.uid(NOBODY).gid(NOBODY);
    }
    let options = "--pgdata=data --username=shop --no-sync --auth=trust --encoding=UTF8 --locale=C";
    succeed(program("initdb", folder).args(options.split(' ')));
    fs::write(folder.join("data/pg_hba.conf"), ACCESS).unwrap();
    fs::write(folder.join("data/postgresql.conf"), "wal_level = logical\ntimezone = UTC\n")
        .unwrap();
    server
        .args(["sh", "-c", SUPERVISOR, "supervisor"])
        .arg(program("postgres", folder).get_program());
    server.args(["-D", "data", &format!("--port={port}"), "--listen_addresses=127.0.0.1"]);
    server.args(["--unix_socket_directories=", "--fsync=off", "--autovacuum=off"]);
    server.env("STOP_SIGNAL", "TERM");
}

fn client(port: u16) -> Command {
    let mut command = Command::new(tool("postgresql/bin/psql"));
    isolate(&mut command, &std::env::temp_dir()).env("PGCLIENTENCODING", "UTF8");
    command.args("--no-psqlrc --quiet --no-align --tuples-only --set=ON_ERROR_STOP=1".split(' '));
    command.arg(format!("postgres://shop@127.0.0.1:{port}/postgres"));
    command
}

fn is_ready(port: u16) -> bool {
    client(port).output().unwrap().status.success()
}

impl Postgres {
    pub fn start() -> Self {
        let mut started = Self { server: Daemon::start(prepare, is_ready), folder: PathBuf::new() };
        started.folder = Path::new(&started.run("SHOW data_directory")[0]).parent().unwrap().into();
        started
    }

    pub fn port(&self) -> u16 {
        self.server.port
    }

    pub fn url(&self, user: &str) -> String {
        format!("postgres://{user}@127.0.0.1:{}/postgres", self.port())
    }

    pub fn program(&self, name: &str) -> Command {
        program(name, &self.folder)
    }

    /// `mode` is `fast`, or `immediate` for a crash.
    pub fn restart(&self, mode: &str) {
        let started = || self.try_run("SELECT pg_postmaster_start_time()").stdout;
        let (before, give_up) = (started(), Instant::now() + Duration::from_secs(120));
        fs::write(self.folder.join("restart"), "").unwrap();
        succeed(self.program("pg_ctl").args([
            "stop",
            "--no-wait",
            "--pgdata=data",
            "--mode",
            mode,
        ]));
        while [&*before, ""].contains(&&*started()) {
            assert!(Instant::now() < give_up, "the server did not come back");
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    /// A session that runs `statements`, and then whatever else it is sent until its input closes.
    pub fn open(&self, statements: &str) -> Child {
        let mut command = client(self.port());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut session = command.spawn().unwrap();
        // A client that cannot connect says so itself.
        writeln!(session.stdin.as_mut().unwrap(), "{statements};").ok();
        session
    }

    pub fn try_run(&self, statements: &str) -> Output {
        Output::from(self.open(statements).wait_with_output().unwrap())
    }

    /// Gives the lines that `statements` print.
    #[track_caller]
    pub fn run(&self, statements: &str) -> Vec<String> {
        let output = self.try_run(statements);
        assert_eq!(output.code, Some(0), "{statements}: {}", output.stderr);
        output.stdout.lines().map(str::to_owned).collect()
    }
}
