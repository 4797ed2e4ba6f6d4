//! Surveys a job's change files, and finds the keys of those that are encrypted.

use std::cell::RefCell;

use super::Context;
use crate::changes::{ArrowInput, Batch, ChangeFile, Op, leading_files};
use crate::config::Definition;
use crate::formats::Extent;
use crate::sources::{FindKey, Request, base_name};
use crate::storage::Store;
use crate::table::Operation;
use crate::{ErrorKind, Result, secrets};

/// No key or settings file is larger.
const MAX_BYTES: u64 = 4 << 20;

/// Where a batch's files, and the settings for them, come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Command,
    Landing,
}

/// Without `encryption_key`, a file's key is `<its name>.key`, which `beside` fetches.
pub fn survey(
    context: &Context,
    operation: Operation,
    (origin, extent): (Origin, Extent),
    files: &[ChangeFile],
    stored: &Definition,
    beside: FindKey,
) -> Result<Batch> {
    let replaces = operation == Operation::Replace;
    let mut stored = stored.clone();
    // What a dialect remembers is about the rows that go.
    stored.settings.source_state.take_if(|_| replaces);
    with_request(context, origin, replaces, &stored, beside, |request| {
        Batch::survey(&context.lake.host, files, &stored, Request { extent, ..request })
    })
}

/// Surveys rows that came as Arrow streams. `op` is that of rows which give none.
pub fn survey_streams(
    context: &Context,
    (operation, op): (Operation, Option<Op>),
    streams: &[ArrowInput],
    stored: &Definition,
) -> Result<Batch> {
    let files = Vec::from_iter(streams.iter().map(|stream| ChangeFile::of_stream(stream, op)));
    survey(context, operation, (Origin::Command, Extent::Whole), &files, stored, &|_| Ok(None))
}

/// For each of a landing folder's files, whether its dialect has it go before the others.
pub fn find_leading(
    context: &Context,
    files: &[ChangeFile],
    stored: &Definition,
    beside: FindKey,
) -> Result<Vec<bool>> {
    with_request(context, Origin::Landing, false, stored, beside, |request| {
        leading_files(&context.lake.host, files, stored, request)
    })
}

fn with_request<T>(
    context: &Context,
    origin: Origin,
    replaces: bool,
    stored: &Definition,
    beside: FindKey,
    run: impl FnOnce(Request) -> Result<T>,
) -> Result<T> {
    let last = RefCell::new((String::new(), Vec::new()));
    let find_key = &|file: &ChangeFile| {
        let Some(pattern) = &stored.settings.encryption_key else { return beside(file) };
        let reference = pattern.replace("{name}", base_name(&file.name));
        let mut last = last.borrow_mut();
        if last.0 != reference {
            let secret =
                secrets::resolve(&reference, &context.lake.options).map_err(|error| match error
                    .kind()
                {
                    ErrorKind::Transient => error,
                    // The reference may hold the file's name.
                    _ => crate::Error::refused(error.to_string().escape_debug())
                        .at(format_args!("the key of {:?}", file.name))
                        .blaming(&file.name),
                })?;
            *last = (reference, secret.bytes().to_vec());
        }
        Ok(Some(last.1.clone()))
    };
    let meets_rows = !replaces && context.live().is_some_and(|head| head.totals().rows() > 0);
    run(Request {
        table: &context.name().to_string(),
        is_landing: origin == Origin::Landing,
        meets_rows,
        replaces,
        find_key,
        hasher: context.hasher(&stored.settings)?.as_ref(),
        extent: Extent::Whole,
    })
}

/// The content of a small object, if there is one.
pub fn small_object(store: &dyn Store, path: &str) -> Result<Option<Vec<u8>>> {
    let Some(object) = store.head(path)?.filter(|object| object.size_bytes <= MAX_BYTES) else {
        return Ok(None);
    };
    let mut bytes = Vec::new();
    Ok(store.download(&object, &mut bytes)?.then_some(bytes))
}
