//! Brings the publication and the state in line with the catalog.

use std::collections::{BTreeMap, BTreeSet};

use lakewright_core::{Error, ErrorKind, Result, TableName};

use crate::catalog::{Catalog, Scope, Table};
use crate::log::Snapshot;
use crate::options::Caller;
use crate::publication::Publication;
use crate::selection::Selection;
use crate::session::Session;
use crate::shape::Shape;
use crate::state::{Followed, Phase, State};

pub struct Reconciler<'a> {
    pub session: &'a Session,
    pub scope: Scope<'a>,
    pub user: &'a str,
    pub caller: &'a Caller<'a>,
}

impl Reconciler<'_> {
    /// The tables that may be followed, by their names in the lake. It warns of the others.
    pub fn choose<'c>(
        &self,
        catalog: &'c Catalog,
        selection: &Selection,
        state: &State,
    ) -> BTreeMap<TableName, &'c Table> {
        let names = Vec::from_iter(catalog.tables.iter().map(|table| &table.name));
        for name in selection.unmatched(&names) {
            self.caller
                .warn(&format!("{name:?} matches no table; a partition goes by its table's name"));
        }
        let is_followed = |table: &Table| {
            let followed = table.lake_name().ok().and_then(|name| state.tables.get(&name));
            followed.is_some_and(|followed| followed.shape.oid == table.shape.oid)
        };
        let (followed, new): (Vec<_>, Vec<_>) =
            catalog.tables.iter().partition(|it| is_followed(it));
        let mut chosen = BTreeMap::<_, &Table>::new();
        for table in followed.into_iter().chain(new) {
            let name = table.lake_name().and_then(|name| match chosen.get(&name) {
                Some(other) => {
                    Err(Error::refused(format!("{} is {name} in the lake too", other.quoted())))
                }
                // A table that the lake has must not fall behind with no more than a warning.
                None if state.tables.contains_key(&name) => Ok(name),
                None => table.check_publishable().map(|()| name),
            });
            match name {
                Ok(name) => drop(chosen.insert(name, table)),
                Err(why) => self.caller.warn(&format!("{} is left out: {why}", table.quoted())),
            }
        }
        chosen
    }

    /// Gives the tables whose columns have changed in a way that needs no copy. A blocked table is
    /// tried again if `may_retry` says so.
    pub fn reconcile(
        &self,
        (chosen, snapshot): (&BTreeMap<TableName, &Table>, &Snapshot),
        state: &mut State,
        mut may_retry: impl FnMut(&TableName) -> Result<bool>,
    ) -> Result<BTreeSet<TableName>> {
        for (name, gone) in state.tables.extract_if(.., |name, _| !chosen.contains_key(name)) {
            self.caller.warn(&format!(
                "{name} stays as it is, since its source is gone or no longer selected"
            ));
            if chosen.values().all(|table| table.shape.oid != gone.shape.oid) {
                self.unpublish(gone.shape.oid)?;
            }
        }
        let mut altered = BTreeSet::new();
        for (name, table) in chosen {
            let shape = &table.shape;
            let followed =
                state.tables.entry(name.clone()).or_insert_with(|| Followed::new(shape.clone()));
            if let Err(error) = self.publish(table) {
                followed.start_over(shape.clone(), Phase::NeedsCopy);
                self.caller.report(&followed.block(name, error)?);
                continue;
            }
            let unsent = table.unsent.iter();
            let warning = |column| {
                format!("the generated column {column:?} is left out, since the log lacks it")
            };
            self.caller.warn_of(name, unsent.map(warning));
            match followed.phase {
                Phase::Blocked(_) if !may_retry(name)? && followed.shape == *shape => {}
                Phase::Blocked(_) | Phase::NeedsCopy => {
                    followed.start_over(shape.clone(), Phase::NeedsCopy)
                }
                Phase::Streaming if followed.shape == *shape => {}
                Phase::Streaming => match self.reason_to_copy(&followed.shape, shape)? {
                    Some(reason) => {
                        self.caller.warn(&format!("{name} is copied again, since {reason}"));
                        followed.start_over(shape.clone(), Phase::NeedsCopy);
                    }
                    None => {
                        let before = std::mem::replace(&mut followed.shape, shape.clone());
                        followed.earlier.push((before, snapshot.clone()));
                        altered.insert(name.clone());
                    }
                },
            }
        }
        Ok(altered)
    }

    /// Has the table in the publication exactly if it may be there.
    fn publish(&self, table: &Table) -> Result<()> {
        if let Err(error) = table.check_publishable() {
            return self.unpublish(table.shape.oid).and(Err(error));
        }
        table.check_readable(self.user)?;
        match table.shape.membership {
            Some(_) => Ok(()),
            None => Publication::add(self.session, self.scope, table),
        }
    }

    fn unpublish(&self, oid: u32) -> Result<()> {
        match Publication::remove(self.session, self.scope, oid) {
            Err(error) if error.kind() == ErrorKind::Refused => {
                self.caller.warn(&error.to_string())
            }
            outcome => outcome?,
        }
        Ok(())
    }

    fn reason_to_copy(&self, before: &Shape, now: &Shape) -> Result<Option<&'static str>> {
        if let reason @ Some(_) = before.reason_to_copy(now) {
            return Ok(reason);
        }
        // A partition may have been attached with rows, which the log does not have.
        for (oid, _) in now.storage.iter().filter(|(oid, _)| !before.has_part(*oid)) {
            if self.session.value::<Option<u64>>(&format!("pg_relation_size({oid})"))? != Some(0) {
                return Ok(Some("it has a new partition that has rows already"));
            }
        }
        Ok(None)
    }
}
