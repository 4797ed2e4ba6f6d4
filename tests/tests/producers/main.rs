//! Real Debezium against real PostgreSQL and MySQL: `make test-producers`. It is a binary of its
//! own, which `cargo test` leaves out, because its programs take 700 MB.
//!
//! Each test changes a database, applies the events that Debezium sends, and compares every cell
//! of both formats with what the database's own client prints.

mod changes;
mod column;
mod database;
mod debezium;
mod mysql_columns;
mod postgres_columns;
mod recording;
mod replica;
mod toast;
mod types;
