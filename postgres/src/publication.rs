//! The publication, which says whose changes the slot sends. It has the slot's name.

use lakewright_core::{Error, Result};
use serde::Deserialize;
use tokio_postgres::error::SqlState;

use crate::catalog::{Scope, Table};
use crate::session::{Session, has_code, identifier};

#[derive(Deserialize)]
pub struct Publication {
    pub oid: u32,
    has_options: bool,
}

fn options(scope: Scope) -> String {
    let generated =
        if scope.sends_generated_columns { ", publish_generated_columns = stored" } else { "" };
    format!(
        "(publish = 'insert, update, delete, truncate', publish_via_partition_root = true{generated})"
    )
}

impl Publication {
    /// Fails if there is one that does not send all that is needed.
    pub fn find(session: &Session, scope: Scope) -> Result<Option<Self>> {
        let name = scope.publication;
        let found = session.all::<Self>(&format!(
            "SELECT json_build_object('oid', oid::bigint, 'has_options',
                pubinsert AND pubupdate AND pubdelete AND pubtruncate AND pubviaroot
                AND coalesce(to_json(p) ->> 'pubgencols', 's') = 's')
             FROM pg_publication p WHERE pubname = '{name}'"
        ));
        match found?.pop() {
            Some(Self { has_options: false, .. }) => {
                let statement =
                    format!("ALTER PUBLICATION {} SET {}", identifier(name), options(scope));
                Err(Error::failed(format!("the publication {name} does not send every change"))
                    .with_remedy(format!("have its owner run `{statement}`")))
            }
            found => Ok(found),
        }
    }

    pub fn create(session: &Session, scope: Scope, tables: &[&Table]) -> Result<()> {
        let tables = Vec::from_iter(tables.iter().map(|table| format!("ONLY {}", table.quoted())))
            .join(", ");
        let name = identifier(scope.publication);
        run(
            session,
            &format!("CREATE PUBLICATION {name} FOR TABLE {tables} WITH {}", options(scope)),
        )
    }

    pub fn add(session: &Session, scope: Scope, table: &Table) -> Result<()> {
        let name = identifier(scope.publication);
        run(session, &format!("ALTER PUBLICATION {name} ADD TABLE ONLY {}", table.quoted()))
    }

    /// Does nothing if the table is not listed in it.
    pub fn remove(session: &Session, scope: Scope, oid: u32) -> Result<()> {
        let listed: Vec<String> = session.all(&format!(
            "SELECT to_json(prrelid::regclass::text) FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid
             WHERE pubname = '{}' AND prrelid = {oid}",
            scope.publication
        ))?;
        let name = identifier(scope.publication);
        listed.iter().try_for_each(|it| {
            run(session, &format!("ALTER PUBLICATION {name} DROP TABLE ONLY {it}"))
        })
    }

    pub fn drop(session: &Session, name: &str) -> Result<()> {
        run(session, &format!("DROP PUBLICATION IF EXISTS {}", identifier(name)))
    }
}

/// A statement that the user may not run is refused, and one whose table has just gone is transient.
fn run(session: &Session, statement: &str) -> Result<()> {
    session.run(statement).map_err(|error| {
        if has_code(&error, &SqlState::INSUFFICIENT_PRIVILEGE) {
            let remedy = format!(
                "have a superuser, or the owner of the database and its tables, run `{statement}`"
            );
            Error::refused(error).at("changing the publication").with_remedy(remedy)
        } else if has_code(&error, &SqlState::UNDEFINED_TABLE) {
            Error::transient(error)
        } else {
            error
        }
    })
}
