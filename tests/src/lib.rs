//! What the tests in this crate share.

pub mod aws;
pub mod catalogs;
pub mod cell;
pub mod cli;
pub mod deployment;
pub mod http;
pub mod model;
pub mod postgres;
pub mod proxy;
pub mod readers;
pub mod roles;
pub mod services;
pub mod simulation;
pub mod tools;
