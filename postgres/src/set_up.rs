//! Checks the server, and makes the publication and the slot, or finds that they are still the same.

use lakewright_core::replica::Outbox;
use lakewright_core::{Error, Lake, Result};

use crate::catalog::{Catalog, Scope};
use crate::options::Caller;
use crate::publication::Publication;
use crate::reconcile::Reconciler;
use crate::selection::Selection;
use crate::session::{Server, Session};
use crate::slot::{self, Facts, START_ANEW, Slot};
use crate::state::{Progress, State};

pub fn set_up(
    lake: &Lake,
    (server, session): (&Server, &Session),
    caller: &Caller,
) -> Result<(Facts, Outbox, State)> {
    let (options, facts) = (caller.options, Facts::read(session)?);
    let (name, scope) = (&options.slot, facts.scope(&options.slot));
    facts.check()?;
    slot::lock(session, name)?;
    // Before the outbox is opened, which would end a run that follows the right server.
    let stored = lakewright_core::replica::states::<State>(lake)?;
    stored
        .iter()
        .filter(|(other, _)| other == name)
        .try_for_each(|(_, it)| check_identity(it, &facts))?;
    let (outbox, stored) = Outbox::open::<State>(lake, name, !options.land_only)?;
    if stored.is_none() && Slot::find(session, name)?.is_some() {
        return Err(Error::failed(format!(
            "the server has a slot {name} that this lake does not know"
        ))
        .with_remedy(
            "name another with --slot or, if nothing else uses it, remove it with --drop-slot",
        ));
    }
    let mut state =
        stored.unwrap_or_else(|| State { identity: facts.identity.clone(), ..State::default() });
    (state.address, state.password_secret) =
        (server.address.clone(), options.password_secret.clone());
    if !options.tables.is_empty() {
        state.selection.clone_from(&options.tables);
    }
    if state.progress.is_none() {
        make_slot(&Reconciler { session, scope, user: &facts.user, caller }, &outbox, &mut state)?;
    }
    check(session, scope, &state)?;
    Ok((facts, outbox, state))
}

pub fn check_identity(state: &State, facts: &Facts) -> Result<()> {
    if state.identity == facts.identity {
        return Ok(());
    }
    Err(Error::failed(format!(
        "this is another database than the one that was at {}",
        state.address
    ))
    .with_remedy(format!(
        "name another slot with --slot or, if it has taken that one's place, {START_ANEW}"
    )))
}

/// Nothing is made on the server unless some table can be followed.
fn make_slot(reconciler: &Reconciler, outbox: &Outbox, state: &mut State) -> Result<()> {
    let Reconciler { session, scope, user, .. } = *reconciler;
    let selection = Selection::new(&state.selection)?;
    let catalog = Catalog::read(session, scope, &selection)?;
    let tables = Vec::from_iter(reconciler.choose(&catalog, &selection, state).into_values());
    if tables.is_empty() {
        return Err(Error::refused("there is no table to replicate")
            .with_remedy("name one that has a key with --tables"));
    }
    tables
        .iter()
        .try_for_each(|table| table.check_readable(user).map_err(|it| it.at(table.quoted())))?;
    // The slot reads the catalog as it was at each change, so the publication must be the older.
    if Publication::find(session, scope)?.is_none() {
        Slot::drop(session, scope.publication)?;
        Publication::create(session, scope, &tables)?;
    }
    let publication = Publication::find(session, scope)?.map_or(0, |publication| publication.oid);
    // After a kill, this says that the slot is this lake's.
    outbox.commit(Some(&*state), Vec::new(), state.blocked())?;
    let position = match Slot::find(session, scope.publication)?.and_then(|slot| slot.confirmed) {
        Some(position) => position,
        None => Slot::create(session, scope.publication)?,
    };
    state.progress =
        Some(Progress { publication, position, time_micros: catalog.snapshot.time_micros });
    Ok(())
}

/// Fails unless the server can still send every change that the lake lacks.
pub fn check(session: &Session, scope: Scope, state: &State) -> Result<Progress> {
    let name = scope.publication;
    let progress =
        state.progress.ok_or_else(|| Error::failed(format!("the slot {name} was never made")))?;
    Slot::check(Slot::find(session, name)?, session, name, progress.position)?;
    if Publication::find(session, scope)?.is_none_or(|found| found.oid != progress.publication) {
        return Err(Error::failed(format!(
            "the publication {name} was dropped, so changes may be missing"
        ))
        .with_remedy(START_ANEW));
    }
    Ok(progress)
}
