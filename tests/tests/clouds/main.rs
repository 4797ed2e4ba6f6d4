//! `make test-aws`, `make test-azure` and `make test-upgrade`, which first make the packages that these
//! tests deploy.

mod aws;
mod azure;
mod upgrade;
