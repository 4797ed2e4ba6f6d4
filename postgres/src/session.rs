//! One connection, behind calls that block, and what its errors mean.

use std::error::Error as _;
use std::fmt;
use std::io;
use std::pin::pin;

use futures::TryStreamExt;
use lakewright_core::storage::StoreOptions;
use lakewright_core::{Error, ErrorKind, Result};
use serde::de::DeserializeOwned;
use tokio::runtime::Runtime;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Config, SimpleQueryMessage};

use crate::address::Address;
use crate::password;
use crate::tls::Tls;

/// They fix how values are printed, and undo the limits that a role may have been given for queries.
const SETTINGS: &str = "
    SELECT pg_catalog.set_config(name, value, false) FROM pg_catalog.pg_settings JOIN (VALUES
        ('search_path', 'pg_catalog'), ('standard_conforming_strings', 'on'), ('DateStyle', 'ISO'),
        ('IntervalStyle', 'iso_8601'), ('TimeZone', 'UTC'), ('extra_float_digits', '3'),
        ('bytea_output', 'hex'), ('row_security', 'off'), ('synchronize_seqscans', 'off'),
        ('jit', 'off'), ('synchronous_commit', 'local'), ('default_transaction_read_only', 'off'),
        ('default_transaction_isolation', 'read committed'), ('statement_timeout', '0'),
        ('lock_timeout', '0'), ('transaction_timeout', '0'), ('idle_session_timeout', '0'),
        ('idle_in_transaction_session_timeout', '0')
    ) AS wanted (name, value) USING (name)";
/// How much of a COPY is received before its rows are handed on.
const COPY_CHUNK_BYTES: usize = 64 << 10;

/// All that it takes to connect.
pub struct Server {
    pub address: Address,
    config: Config,
    tls: Tls,
}

pub struct Session {
    runtime: Runtime,
    client: Client,
}

impl Server {
    /// `password` is the URL's, and `secret` a reference to one.
    pub fn new(
        address: Address,
        password: Option<String>,
        secret: Option<&str>,
        options: &StoreOptions,
    ) -> Result<Self> {
        let mut config = address.config()?;
        let found = password
            .map_or_else(|| password::find(&address, secret, options), |it| Ok(Some(it)))?;
        found.iter().for_each(|password| _ = config.password(password));
        Ok(Self { tls: Tls::of(&address, &options.variables)?, address, config })
    }

    pub fn connect(&self) -> Result<Session> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime =
            runtime.map_err(|cause| Error::failed("starting a client").with_source(cause))?;
        let mut failure: Option<Error> = None;
        for mode in self.tls.attempts {
            let mut config = self.config.clone();
            match runtime.block_on(config.ssl_mode(*mode).connect(self.tls.connector.clone())) {
                Ok((client, connection)) => {
                    runtime.spawn(connection);
                    let session = Session { runtime, client };
                    return session.run(SETTINGS).map(|()| session);
                }
                // A rule for only one kind of connection says less than any other refusal.
                Err(cause) => {
                    let is_by_rule =
                        |it: &Error| has_code(it, &SqlState::INVALID_AUTHORIZATION_SPECIFICATION);
                    failure = failure
                        .filter(|it| !is_by_rule(it))
                        .or_else(|| Some(refused_sign_in(cause)));
                }
            }
        }
        let failure = failure.unwrap_or_else(|| Error::failed("there is no way to connect"));
        Err(failure.at(format_args!("connecting to {}", self.address)))
    }
}

impl Session {
    pub fn run(&self, statements: &str) -> Result<()> {
        self.runtime.block_on(self.client.batch_execute(statements)).map_err(failure)
    }

    /// The values of a query's first column, which are JSON.
    pub fn all<T: DeserializeOwned>(&self, query: &str) -> Result<Vec<T>> {
        let messages = self.runtime.block_on(self.client.simple_query(query)).map_err(failure)?;
        let rows = messages.iter().filter_map(|message| match message {
            SimpleQueryMessage::Row(row) => Some(row.get(0).unwrap_or("null")),
            _ => None,
        });
        let values = rows.map(serde_json::from_str).collect::<Result<_, _>>();
        values.map_err(|cause| {
            Error::failed("the server's answer is not as expected").with_source(cause)
        })
    }

    /// The value of an expression, by way of JSON.
    pub fn value<T: DeserializeOwned>(&self, expression: &str) -> Result<T> {
        let value = self.all(&format!("SELECT to_json({expression})"))?.pop();
        value.ok_or_else(|| Error::failed("the server gave no answer"))
    }

    /// Hands each row of a `COPY ... TO STDOUT` to `each`, until that fails.
    pub fn copy_out(
        &self,
        statement: &str,
        mut each: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let stream = self.runtime.block_on(self.client.copy_out(statement)).map_err(failure)?;
        let (mut stream, mut rows, mut has_more) = (pin!(stream), Vec::new(), true);
        while has_more {
            // `each` may call a store, whose own event loop cannot run inside this one.
            let receive = async {
                let mut size_bytes = 0;
                while size_bytes < COPY_CHUNK_BYTES {
                    let Some(row) = stream.try_next().await? else { return Ok(false) };
                    size_bytes += row.len();
                    rows.push(row);
                }
                Ok(true)
            };
            has_more = self.runtime.block_on(receive).map_err(failure)?;
            rows.drain(..).try_for_each(|row| each(&row))?;
        }
        Ok(())
    }
}

pub fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

#[derive(Debug)]
struct ServerError {
    code: SqlState,
    message: String,
}

impl fmt::Display for ServerError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for ServerError {}

pub fn has_code(error: &Error, code: &SqlState) -> bool {
    error
        .source()
        .and_then(|it| it.downcast_ref::<ServerError>())
        .is_some_and(|it| it.code == *code)
}

fn failure(cause: tokio_postgres::Error) -> Error {
    let Some(said) = cause.as_db_error() else {
        let io = cause.source().and_then(|it| it.downcast_ref::<io::Error>());
        // rustls reports a certificate that it refuses as invalid data.
        let is_lost =
            cause.is_closed() || io.is_some_and(|it| it.kind() != io::ErrorKind::InvalidData);
        let detail = cause.source().map(|source| format!(": {source}")).unwrap_or_default();
        return Error::new(kind(is_lost), format!("{cause}{detail}"));
    };
    let (code, message) = (said.code().clone(), said.message().to_owned());
    // The classes of connections, of rollbacks, and of an operator's acts, such as a restart.
    let is_transient = ["08", "40", "57"].contains(&&code.code()[..2])
        || [SqlState::TOO_MANY_CONNECTIONS, SqlState::OBJECT_IN_USE].contains(&code);
    Error::new(kind(is_transient), "the database says").with_source(ServerError { code, message })
}

fn kind(is_transient: bool) -> ErrorKind {
    if is_transient { ErrorKind::Transient } else { ErrorKind::Failed }
}

fn refused_sign_in(cause: tokio_postgres::Error) -> Error {
    let error = failure(cause);
    let remedy = if has_code(&error, &SqlState::INVALID_AUTHORIZATION_SPECIFICATION) {
        "check the user's name, and that pg_hba.conf lets it connect from here with this sslmode"
    } else if has_code(&error, &SqlState::INVALID_PASSWORD) {
        "give the right password in PGPASSWORD, in ~/.pgpass or with --password-secret"
    } else if error.kind() == ErrorKind::Transient {
        "check the host and the port, and that the server is running"
    } else if error.source().is_none() {
        "check sslmode and sslrootcert, and that PGPASSWORD, ~/.pgpass or --password-secret has a password"
    } else {
        return error;
    };
    error.with_remedy(remedy)
}
