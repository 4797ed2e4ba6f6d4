//! A PostgreSQL or MySQL server for one test, on a loopback port, and its own client.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use lakewright_tests::postgres;
use lakewright_tests::tools::{Daemon, is_root, isolate, succeed, tool};

/// The name of the test's database, of its user, and that user's password.
pub const NAME: &str = "shop";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Postgres,
    MySql,
}

pub struct Database {
    pub engine: Engine,
    server: Daemon,
}

impl Database {
    pub fn start(engine: Engine) -> Self {
        let prepare = match engine {
            Engine::Postgres => postgres::prepare,
            Engine::MySql => prepare_mysql,
        };
        let is_ready = |port| client(engine, port).output().unwrap().status.success();
        Self { engine, server: Daemon::start(prepare, is_ready) }
    }

    pub fn port(&self) -> u16 {
        self.server.port
    }

    pub fn session(&self) -> Session {
        let mut command = client(self.engine, self.port());
        let mut client = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Session { output: BufReader::new(client.stdout.take().unwrap()), client }
    }

    /// Runs `statements` in a session of their own.
    #[track_caller]
    pub fn run(&self, statements: &str) -> Vec<String> {
        self.session().run(statements)
    }

    /// The text of each expression, for each row of `table`.
    #[track_caller]
    pub fn select(&self, expressions: &[String], table: &str) -> Vec<Vec<Option<String>>> {
        let texts = |sql_type: &str| {
            let cast = |expression| format!("CAST(({expression}) AS {sql_type})");
            expressions.iter().map(cast).collect::<Vec<_>>().join(", ")
        };
        let row = match self.engine {
            Engine::Postgres => format!("to_json(ARRAY[{}])", texts("text")),
            Engine::MySql => format!("JSON_ARRAY({})", texts("CHAR")),
        };
        let lines = self.run(&format!("SELECT {row} FROM {table}"));
        lines.iter().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// One connection, which may hold a transaction open.
pub struct Session {
    client: Child,
    output: BufReader<ChildStdout>,
}

impl Session {
    /// Returns the lines that `statements` print, once they have all run.
    #[track_caller]
    pub fn run(&mut self, statements: &str) -> Vec<String> {
        const END: &str = "end of output";
        let input = self.client.stdin.as_mut().unwrap();
        writeln!(input, "{statements};\nSELECT '{END}';").unwrap();
        let mut lines = Vec::new();
        for line in (&mut self.output).lines().map(Result::unwrap) {
            if line == END {
                return lines;
            }
            lines.push(line);
        }
        panic!("the database's client ended at an error in: {statements}");
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // Waiting first closes the client's input.
        self.client.wait().ok();
    }
}

fn client(engine: Engine, port: u16) -> Command {
    let (program, arguments) = match engine {
        Engine::Postgres => (
            "postgresql/bin/psql",
            "--no-psqlrc --quiet --no-align --tuples-only --set=ON_ERROR_STOP=1 --username=shop",
        ),
        Engine::MySql => (
            "mysql/bin/mysql",
            "--no-defaults --batch --raw --unbuffered --skip-column-names --user=shop \
             --default-character-set=utf8mb4",
        ),
    };
    let mut command = Command::new(tool(program));
    isolate(&mut command, &std::env::temp_dir()).env("MYSQL_PWD", NAME);
    command.env("PGCLIENTENCODING", "UTF8").args(arguments.split_whitespace());
    command.args(["--host=127.0.0.1", &format!("--port={port}")]);
    command.arg(if engine == Engine::Postgres { "postgres" } else { NAME });
    command
}

fn prepare_mysql(server: &mut Command, folder: &Path, port: u16) {
    let mysqld = tool("mysql/bin/mysqld");
    let mut options = vec![
        "--no-defaults".to_owned(),
        format!("--datadir={}", folder.join("data").display()),
        "--innodb-redo-log-capacity=8M".to_owned(),
    ];
    options.extend(is_root(folder).then(|| "--user=root".to_owned()));
    let mut initialize = Command::new(&mysqld);
    succeed(isolate(&mut initialize, folder).args(&options).arg("--initialize-insecure"));

    let setup = folder.join("setup.sql");
    let statements = format!(
        "CREATE DATABASE {NAME} CHARACTER SET utf8mb4;\n\
         CREATE USER {NAME}@'127.0.0.1' IDENTIFIED BY '{NAME}';\n\
         GRANT ALL ON *.* TO {NAME}@'127.0.0.1';\n"
    );
    fs::write(&setup, statements).unwrap();
    server.arg(mysqld).args(options).arg(format!("--init-file={}", setup.display()));
    server.args(["--bind-address=127.0.0.1", &format!("--port={port}"), "--skip-name-resolve"]);
    server.args(["--socket=mysql.sock", "--mysqlx=OFF", "--default-time-zone=+00:00"]);
    // Zero dates are allowed, and literals are written as in PostgreSQL.
    server.arg("--sql-mode=STRICT_ALL_TABLES,NO_BACKSLASH_ESCAPES");
}
