//! The capz engine.

mod client;
mod coalescer;
mod error;
mod model;

pub use client::{
    ActionRequest, ApiVersion, Client, Creator, DeleteRequest, Deleter, Getter, Invoker, Operation, Polled, Poller,
    Precondition, Query, Started, Target, WriteMethod, WriteRequest,
};
pub use coalescer::{Coalescer, Revision};
pub use error::{ArmError, Error, ErrorKind, Problem, Result};
pub use model::{ProvisioningState, Resource, ResourceId, Secret};
