//! The REST catalog behind a function URL.

use lakewright_core::host::Host;
use lakewright_core::hosted::Failure;
use lakewright_core::{Error, Result};

use crate::sandbox;

const MEMORY_BYTES: usize = 256 << 20;

pub fn serve_catalog() -> Result<(), lambda_runtime::Error> {
    let report = |error: &Error| Failure::from(error).log(None);
    let lake = sandbox::lake(Host::local(MEMORY_BYTES, std::env::temp_dir()), None)?;
    crate::serve(lambda_http::run(lake.function_router(report)?))
}
