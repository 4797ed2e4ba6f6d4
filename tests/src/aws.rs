//! The real module, state machines and functions, on an emulator of AWS.

mod deployment;
mod emulator;

pub use deployment::{Aws, Release};
pub use emulator::Emulator;
