//! The engine's own promises, shown with plain JSON specs.

mod fixture;
mod operations;
mod ownership;
mod state;
mod story;
