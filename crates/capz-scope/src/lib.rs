//! Cluster, machine, machine pool and AKS scopes for capz.
pub mod rollout;
