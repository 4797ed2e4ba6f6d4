//! The outside programs in `.tools/`, and how tests start them.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

/// Runs a server until standard input closes, which it does however the test process ends.
/// A server that must clean up after itself is given `STOP_SIGNAL` in its environment.
const WATCHDOG: &str = r#"
folder=$1; shift
exec 3<&0
"$@" &
server=$!
(read -r _ <&3; kill -s "${STOP_SIGNAL:-KILL}" "$server") &
watcher=$!
wait "$server"
kill "$watcher"
rm -rf "$folder"
"#;

pub fn tool(path: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(".tools").join(path);
    assert!(path.exists(), "{} is missing: the Makefile installs it", path.display());
    path
}

/// Nothing but `PATH` is inherited, so no program finds credentials or a proxy.
pub fn isolate<'a>(command: &'a mut Command, home: &Path) -> &'a mut Command {
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command.env("AWS_EC2_METADATA_DISABLED", "true").env("HOME", home).current_dir(home)
}

pub fn is_root(own_folder: &Path) -> bool {
    own_folder.metadata().unwrap().uid() == 0
}

#[track_caller]
pub fn succeed(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// A server that ends with this value, or with the test process.
pub struct Daemon {
    pub port: u16,
    watchdog: Child,
}

impl Daemon {
    /// `prepare` is given a folder and a port, and adds the program and its arguments. Another
    /// process may take a free port before the server does, so there are several tries.
    pub fn start(
        prepare: impl Fn(&mut Command, &Path, u16),
        is_ready: impl Fn(u16) -> bool,
    ) -> Self {
        let log = tempfile::NamedTempFile::new().unwrap();
        for _ in 0..3 {
            let folder = tempfile::tempdir().unwrap().keep();
            let port = free_port();
            let mut command = Command::new("sh");
            isolate(&mut command, &folder).args(["-c", WATCHDOG, "watchdog"]).arg(&folder);
            prepare(&mut command, &folder, port);
            let output = log.reopen().unwrap();
            command.stdout(output.try_clone().unwrap()).stderr(output).stdin(Stdio::piped());
            // In a group of its own, the watchdog outlives the Ctrl-C that ends the tests.
            let mut daemon = Self { port, watchdog: command.process_group(0).spawn().unwrap() };
            let give_up = Instant::now() + Duration::from_secs(600);
            while daemon.watchdog.try_wait().unwrap().is_none() && Instant::now() < give_up {
                if is_ready(port) {
                    return daemon;
                }
                std::thread::sleep(Duration::from_millis(100));
            }
        }
        panic!("the server did not start: {}", fs::read_to_string(log.path()).unwrap());
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        // Waiting first closes the pipe that keeps the server alive.
        self.watchdog.wait().ok();
    }
}
