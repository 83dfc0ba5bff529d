//! Async, resumable reconcilers for Azure.
