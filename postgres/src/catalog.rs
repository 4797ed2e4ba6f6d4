//! What the database's catalog says of its tables.

use lakewright_core::{Error, Result, TableName};
use serde::Deserialize;

use crate::log::Snapshot;
use crate::selection::Selection;
use crate::session::{Session, identifier};
use crate::shape::Shape;

const TABLES: &str = include_str!("tables.sql");

/// The selected tables, as one snapshot sees them.
pub struct Catalog {
    pub snapshot: Snapshot,
    pub tables: Vec<Table>,
}

#[derive(Deserialize)]
pub struct Table {
    /// Its schema's, and its own.
    pub name: [String; 2],
    pub shape: Shape,
    pub estimated_rows: u64,
    /// The generated columns whose values the log lacks.
    pub unsent: Vec<String>,
    may_read: bool,
    hides_rows: bool,
    is_logged: bool,
    has_identity: bool,
    is_filtered: bool,
}

/// What a query of the catalog depends on.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub publication: &'a str,
    pub sends_generated_columns: bool,
}

impl Catalog {
    pub fn read(session: &Session, scope: Scope, selection: &Selection) -> Result<Self> {
        session.run("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")?;
        let snapshot = Snapshot::current(session)?;
        let all: Vec<(u32, String, String)> = session.all(
            "SELECT json_build_array(c.oid::bigint, nspname, relname)
             FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
             WHERE relkind IN ('r', 'p') AND NOT relispartition AND relpersistence <> 't'
               AND nspname NOT IN ('pg_catalog', 'information_schema')",
        )?;
        let selected = all.iter().filter(|(_, schema, table)| selection.has(schema, table));
        let tables = Table::read(session, scope, selected.map(|(oid, ..)| *oid))?;
        session.run("COMMIT")?;
        Ok(Self { snapshot, tables })
    }
}

impl Table {
    pub fn read(
        session: &Session,
        scope: Scope,
        oids: impl Iterator<Item = u32>,
    ) -> Result<Vec<Self>> {
        let oids = Vec::from_iter(oids.map(|oid| oid.to_string())).join(",");
        let sent = if scope.sends_generated_columns { "'', 's'" } else { "''" };
        let query = TABLES.replace("{sent}", sent).replace("{publication}", scope.publication);
        session.all(&query.replace("{oids}", &format!("{{{oids}}}")))
    }

    /// Its name in SQL.
    pub fn quoted(&self) -> String {
        self.name.each_ref().map(|part| identifier(part)).join(".")
    }

    pub fn lake_name(&self) -> Result<TableName> {
        TableName::new(&self.name[0], &self.name[1])
    }

    /// Fails if the table must not be published: the log would lack its rows, or its updates would fail.
    pub fn check_publishable(&self) -> Result<()> {
        let name = self.quoted();
        if !self.is_logged {
            Err(Error::refused("it is unlogged")
                .with_remedy(format!("run `ALTER TABLE {name} SET LOGGED`")))
        } else if self.shape.key.is_empty() || !self.has_identity {
            Err(Error::refused("it has no key by which the log names its rows").with_remedy(format!(
                "give it a primary key that is not deferrable and its default replica identity, or run \
                 `ALTER TABLE {name} REPLICA IDENTITY USING INDEX ...`"
            )))
        } else {
            Ok(())
        }
    }

    /// Fails unless `user` can see every row.
    pub fn check_readable(&self, user: &str) -> Result<()> {
        let (name, schema, user) = (self.quoted(), identifier(&self.name[0]), identifier(user));
        let (cause, remedy) = if !self.may_read {
            let grants = format!(
                "GRANT USAGE ON SCHEMA {schema} TO {user}; GRANT SELECT ON {name} TO {user}"
            );
            ("the user may not read it", format!("have its owner run `{grants}`"))
        } else if self.hides_rows {
            (
                "row-level security may hide rows",
                format!("have a superuser run `ALTER ROLE {user} BYPASSRLS`"),
            )
        } else if self.is_filtered {
            ("the publication filters its rows or columns", "publish all of it".to_owned())
        } else {
            return Ok(());
        };
        Err(Error::refused(cause).with_remedy(remedy))
    }
}
