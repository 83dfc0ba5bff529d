//! The simulator's own tests, through its public API and raw HTTP.
#![allow(clippy::unwrap_used, clippy::panic, reason = "test helpers")]

mod network;
mod support;
