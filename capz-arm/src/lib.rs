//! The Azure Resource Manager client of capz.
//!
//! [`ArmClient`] implements the client traits of [`capz_async`]. It never sleeps and never retries a failure:
//! each call sends what it must and returns, and the engine decides when to come back.
//!
//! ```no_run
//! use capz_arm::{ArmClient, Cloud, Credential};
//!
//! let client = ArmClient::builder(Cloud::public(), Credential::from_env()?).build()?;
//! # Ok::<(), capz_async::Error>(())
//! ```

mod address;
mod answer;
mod auth;
#[cfg(feature = "blob")]
mod blob;
mod builder;
mod cache;
mod client;
mod cloud;
mod connection;
mod endpoint;
mod extras;
mod listings;
mod operation;
mod page;
mod paging;
mod providers;
mod refusal;
mod throttle;
mod transport;

pub use auth::{ClientCertificate, Credential};
pub use azure_core::{credentials::TokenCredential, http::HttpClient};
pub use azure_identity::Executor;
#[cfg(feature = "blob")]
pub use blob::{BlobStore, BlobStores};
pub use builder::ArmClientBuilder;
pub use client::ArmClient;
pub use cloud::Cloud;
pub use endpoint::Endpoint;
