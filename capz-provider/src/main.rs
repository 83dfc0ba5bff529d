//! A Cluster API infrastructure provider for Azure. `kinds` is the place to start reading.

mod api;
mod args;
mod azure;
mod azure_json;
mod blocked;
mod cluster_api;
mod identity;
mod kinds;
mod migrate;

use std::{
    io::{self, Write},
    process::ExitCode,
    sync::Arc,
};

use capz_kube::Manager;
use clap::Parser;
use kube::api::PatchParams;
use tracing_subscriber::EnvFilter;

use crate::{
    args::{Command, RunArgs},
    identity::StaleHolds,
    kinds::{
        Clusters, ControlPlanes, MachineTemplates, Machines, ManagedClusters, ManagedPools, OrphanedPoolMachines,
        Pools, Provider,
    },
};

/// The name in Events, the Lease and `managedFields`.
const NAME: &str = "capz-provider";

/// A pass builds and drops trees of JSON, and glibc's allocator would take a quarter of its CPU.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

// Passes mostly wait. More threads would each have a heap of their own, and spend CPU waking each other.
#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| "info".into());
    // Its report of a failed write would go to the same closed stderr, and panic.
    let logs = tracing_subscriber::fmt().log_internal_errors(false);
    logs.with_env_filter(filter).with_ansi(false).with_writer(io::stderr).init();
    let result = match Command::parse() {
        Command::Crds => print_crds(),
        Command::Run(args) => run(&args).await,
        Command::Migrate(migration) => return migrate::main(*migration).await,
    };
    result.inspect_err(|error| tracing::error!("{error:#}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn patch_params() -> PatchParams {
    PatchParams { field_manager: Some(NAME.into()), ..PatchParams::default() }
}

fn print_crds() -> anyhow::Result<()> {
    for document in api::documents() {
        match write!(io::stdout(), "---\n{}", serde_saphyr::to_string(&document)?) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => break,
            written => written?,
        }
    }
    Ok(())
}

async fn run(args: &RunArgs) -> anyhow::Result<()> {
    let provider = Arc::new(Provider::new(args)?);
    let manager = Manager::new(NAME, capz_kube::connect(args.kubeconfig.as_deref()).await?)
        .with_listener(args.listen)
        .refusing_adoption(kinds::adoption::REFUSAL)
        .with_concurrency(args.concurrency)
        .with_coalescing(args.coalesce);
    let manager = args.namespace.iter().fold(manager, Manager::with_namespace);
    let manager = provider.simulator()?.iter().fold(manager, Manager::simulated_by);
    let stale_holds = StaleHolds::new(args.resync)
        .of(&Clusters(provider.clone()))
        .of(&Machines(provider.clone()))
        .of(&Pools(provider.clone()))
        .of(&ControlPlanes(provider.clone()));
    let manager = if args.namespace.is_none() { manager.with_controller(stale_holds) } else { manager };
    let selector = args.watch_filter.iter().map(|value| format!("{}={value}", cluster_api::WATCH_FILTER_LABEL));
    let manager = selector
        .fold(manager, Manager::with_selector)
        .with_kind(Clusters(provider.clone()))
        .with_kind(Machines(provider.clone()))
        .with_kind(Pools(provider.clone()))
        .with_controller(OrphanedPoolMachines)
        .with_kind(ControlPlanes(provider.clone()))
        .with_kind(ManagedPools(provider.clone()))
        .with_controller(ManagedClusters)
        .with_controller(MachineTemplates(provider));
    Ok(manager.run().await?)
}
