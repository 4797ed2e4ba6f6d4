//! The custom handler: a loopback server to which the Functions host forwards each request.

use std::net::{Ipv4Addr, TcpListener};
use std::process::ExitCode;

use lakewright_core::catalog::serve;
use lakewright_core::hosted::Failure;
use lakewright_core::{Error, Result};

use crate::log;
use crate::settings::Settings;

/// Returns only if it cannot serve. The host then starts it again.
pub fn serve_catalog() -> ExitCode {
    log::start();
    if let Err(error) = run(&Settings::from_env()) {
        log::failure("catalog", &Failure::verbatim(&error));
    }
    ExitCode::FAILURE
}

fn run(settings: &Settings) -> Result<()> {
    let port: u16 = settings.get("FUNCTIONS_CUSTOMHANDLER_PORT")?;
    // The address is private, but the callers are anyone.
    let router = settings.lake_for_catalog()?.function_router(|error| {
        log::failure("catalog", &error.into());
    })?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    serve(listener.map_err(|it| Error::failed(it).at(format!("listening on {port}")))?, router)
}
