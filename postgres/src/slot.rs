//! Checks that a server can be replicated, and makes, checks, advances and drops its slot.

use lakewright_core::{Error, Result};
use serde::Deserialize;
use tokio_postgres::error::SqlState;

use crate::catalog::Scope;
use crate::log::{self, Lsn};
use crate::session::{Session, has_code, identifier};

const MIN_VERSION: u32 = 13;
const MAX_NAME_BYTES: usize = 63;
pub const START_ANEW: &str =
    "run `replicate` once with --drop-slot, and the next run takes a new snapshot of every table";

/// What a server says of itself and of the user.
#[derive(Deserialize)]
pub struct Facts {
    pub identity: String,
    pub user: String,
    version: u32,
    wal_level: String,
    is_standby: bool,
    may_replicate: bool,
}

#[derive(Deserialize)]
pub struct Slot {
    /// `None` while it is being made.
    pub confirmed: Option<Lsn>,
    is_usable: bool,
    pub retained_bytes: Option<i64>,
    /// How much more log may be written before the server gives the slot up.
    pub safe_bytes: Option<i64>,
}

/// Such a name is safe in SQL and in a path.
pub fn check_name(name: &str) -> Result<()> {
    let is_plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
    if is_plain && (1..=MAX_NAME_BYTES).contains(&name.len()) {
        return Ok(());
    }
    Err(Error::usage(format!("{name:?} cannot name a slot"))
        .with_remedy(format!("use up to {MAX_NAME_BYTES} of a to z, 0 to 9 and _")))
}

impl Facts {
    pub fn read(session: &Session) -> Result<Self> {
        session.value(
            "json_build_object(
                'identity', (SELECT concat(system_identifier, '/', oid)
                    FROM pg_control_system(), pg_database WHERE datname = current_database()),
                'user', current_user,
                'version', current_setting('server_version_num')::int / 10000,
                'wal_level', current_setting('wal_level'),
                'is_standby', pg_is_in_recovery(),
                'may_replicate', EXISTS (SELECT FROM pg_roles
                    WHERE (rolname = current_user AND (rolreplication OR rolsuper))
                       OR (rolname = 'rds_replication' AND pg_has_role(oid, 'MEMBER'))))",
        )
    }

    pub fn scope<'a>(&self, publication: &'a str) -> Scope<'a> {
        Scope { publication, sends_generated_columns: self.version >= 18 }
    }

    pub fn check(&self) -> Result<()> {
        let Self { version, wal_level, .. } = self;
        let user = identifier(&self.user);
        let (cause, remedy) = if *version < MIN_VERSION {
            (
                format!("the server is PostgreSQL {version}"),
                format!("upgrade it to {MIN_VERSION} or later"),
            )
        } else if self.is_standby {
            ("the server is a standby".to_owned(), "connect to its primary".to_owned())
        } else if wal_level != "logical" {
            let remedy = "run `ALTER SYSTEM SET wal_level = logical` and restart the server; on a managed \
                          server, switch logical replication on in its settings";
            (format!("wal_level is {wal_level}, so the log has no rows"), remedy.to_owned())
        } else if !self.may_replicate {
            let remedy = format!(
                "have a superuser run `ALTER ROLE {user} REPLICATION`, or on Amazon RDS `GRANT rds_replication TO {user}`"
            );
            (format!("the user {user} may not replicate"), remedy)
        } else {
            return Ok(());
        };
        Err(Error::failed(cause).with_remedy(remedy))
    }
}

/// Keeps other runs off the slot for as long as the session lasts. The session of a run that was
/// killed may take a moment to end.
pub fn lock(session: &Session, name: &str) -> Result<()> {
    let locked = session.run(&format!(
        "SELECT set_config(name, '500', false) FROM pg_settings WHERE name = 'client_connection_check_interval';
         SET LOCAL lock_timeout = '10s';
         SELECT pg_advisory_lock(hashtextextended('lakewright slot {name}', 0))"
    ));
    locked.map_err(|error| match has_code(&error, &SqlState::LOCK_NOT_AVAILABLE) {
        true => Error::transient(format!("another run of `replicate` is using the slot {name}"))
            .with_remedy("stop that one first"),
        false => error,
    })
}

impl Slot {
    pub fn find(session: &Session, name: &str) -> Result<Option<Self>> {
        let found = session.all(&format!(
            "SELECT json_build_object(
                'confirmed', confirmed_flush_lsn - '0/0',
                'is_usable', (plugin = 'pgoutput' AND database = current_database()
                    AND wal_status <> 'lost' AND to_json(slot) ->> 'invalidation_reason' IS NULL) IS TRUE,
                'retained_bytes', pg_current_wal_lsn() - restart_lsn,
                'safe_bytes', safe_wal_size)
             FROM pg_replication_slots slot WHERE slot_name = '{name}'"
        ));
        Ok(found?.pop())
    }

    /// Gives where it starts. It waits for the transactions that are open.
    pub fn create(session: &Session, name: &str) -> Result<Lsn> {
        let made = session.value(&format!(
            "(pg_create_logical_replication_slot('{name}', 'pgoutput')).lsn - '0/0'"
        ));
        made.map_err(|error| match has_code(&error, &SqlState::CONFIGURATION_LIMIT_EXCEEDED) {
            true => {
                error.with_remedy("drop a slot that is not in use, or raise max_replication_slots")
            }
            false => error,
        })
    }

    /// Fails unless the slot that was `found` has every change from `position` on.
    pub fn check(
        found: Option<Self>,
        session: &Session,
        name: &str,
        position: Lsn,
    ) -> Result<Self> {
        let fault = match found {
            None => "is gone",
            Some(slot) if !slot.is_usable => "has been given up by the server",
            Some(slot) if slot.confirmed > Some(position) => "has been advanced by another program",
            Some(_) if log::flushed(session)? < position => {
                "is on a server that has gone back in time"
            }
            Some(slot) => return Ok(slot),
        };
        Err(Error::failed(format!("the slot {name} {fault}, so changes may be missing"))
            .with_remedy(START_ANEW))
    }

    /// Lets the server drop the log before `position`.
    pub fn advance(session: &Session, name: &str, position: Lsn) -> Result<()> {
        session.run(&format!(
            "SELECT pg_replication_slot_advance(slot_name, '{position}') FROM pg_replication_slots
             WHERE slot_name = '{name}' AND confirmed_flush_lsn < '{position}'"
        ))
    }

    /// Says whether this database had one.
    pub fn drop(session: &Session, name: &str) -> Result<bool> {
        let dropped: Vec<bool> = session.all(&format!(
            "SELECT to_json(pg_drop_replication_slot(slot_name) IS NOT NULL) FROM pg_replication_slots
             WHERE slot_name = '{name}' AND database = current_database()"
        ))?;
        Ok(!dropped.is_empty())
    }
}
