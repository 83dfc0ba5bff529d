//! The provider beside CAPZ with ASO. Each has an API server, Cluster API's managers and a simulator of its own, with
//! Azure's recorded durations and its quotas.

use std::time::{Duration, Instant};

use capz_sim::Simulator;
use serde_json::Value;

use crate::{
    Program,
    cluster_api::{
        capz::{CAPZ_PEER_BIN, Capz},
        isolation::{CAPI_BIN, Programs},
        management::Management,
    },
    meters::{self, Audit, Tally},
    rest::Rest,
    stop,
    support::*,
    workload::{Cluster, for_each, wait_for},
};

/// Time to finish starting, and to write what follows from the last machine.
const SETTLING: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(long, default_value = "30")]
    clusters: usize,
    /// In each cluster
    #[arg(long, default_value = "3")]
    machines: usize,
    /// The resync of the restarted programs, with which their rest is measured
    #[arg(long, default_value = "20s", value_parser = humantime::parse_duration)]
    resync: Duration,
    /// Make every operation take this long, for a quick trial
    #[arg(long, value_parser = humantime::parse_duration)]
    operation_time: Option<Duration>,
}

pub(crate) async fn run(args: &Args, program: &Program) {
    let peer = folder(CAPZ_PEER_BIN);
    let (ours, theirs) = (of_provider(args, program).await, of_capz(args, peer).await);
    println!("| {} clusters of {} machines | The provider | CAPZ with ASO | Ratio |", args.clusters, args.machines);
    println!("|---|---|---|---|");
    let row = |name: &str, decimals: usize, unit: &str, figure: fn(&Cost) -> f64| {
        let (ours, theirs) = (figure(&ours), figure(&theirs));
        let ratio = if ours > 0.0 { format!("1/{:.1}", theirs / ours) } else { String::new() };
        println!("| {name} | {ours:.decimals$}{unit} | {theirs:.decimals$}{unit} | {ratio} |");
    };
    row("Time until provisioned", 0, " s", |it| it.creation.time.as_secs_f64());
    row("CPU for that", 2, " s", |it| it.creation.cpu.as_secs_f64());
    row("Requests to Azure for that", 0, "", |it| it.creation.azure_requests as f64);
    row("Writes to Kubernetes for that", 0, "", |it| it.creation.kubernetes_writes as f64);
    row("CPU for a resync with no change", 2, " s", |it| it.rest.cpu_per_resync.as_secs_f64());
    row("Reads of Azure for that", 0, "", |it| it.rest.reads_per_resync);
    row("Writes to Kubernetes at rest", 0, "", |it| it.rest.kubernetes_writes as f64);
    row("Peak memory", 0, " MiB", |it| it.peak_mib);
}

struct Cost {
    creation: Creation,
    rest: Rest,
    peak_mib: f64,
}

struct Creation {
    time: Duration,
    cpu: Duration,
    azure_requests: u64,
    kubernetes_writes: usize,
    peak_mib: f64,
}

async fn of_provider(args: &Args, program: &Program) -> Cost {
    eprintln!("the provider");
    let mut stage = Stage::new(args).await;
    install_provider(&stage.management.server);
    let provider = program.run(&stage.management.server, &stage.azure, None);
    let creation = stage.create(args, &[provider.id()]).await;
    stop(provider, &stage.management.server);
    let provider = program.run(&stage.management.server, &stage.azure, Some(args.resync));
    stage.rest(args, &[provider.id()], creation).await
}

/// ASO keeps its own period of an hour, so its resync is left out of CAPZ's figures.
async fn of_capz(args: &Args, peer: Programs) -> Cost {
    eprintln!("CAPZ with ASO");
    let ids = |capz: &Capz| Vec::from_iter(capz.processes.iter().map(Process::id));
    let mut stage = Stage::new(args).await;
    let mut capz = Capz::install(peer, &stage.management, &stage.azure).await;
    capz.start(&[]).await;
    let creation = stage.create(args, &ids(&capz)).await;
    capz.stop().await;
    capz.start(&[&format!("--sync-period={}ms", args.resync.as_millis())]).await;
    stage.rest(args, &ids(&capz), creation).await
}

fn folder(variable: &str) -> Programs {
    Programs::named_by(variable).unwrap_or_else(|| panic!("set {variable} as CONTRIBUTING.md describes"))
}

struct Stage {
    management: Management,
    azure: Azure,
    audit: Audit,
}

impl Stage {
    async fn new(args: &Args) -> Self {
        let (server, audit) = Audit::start_server();
        let simulator = args.operation_time.into_iter().fold(Simulator::new(), Simulator::with_operation_time);
        let management = Management::without_provider(&folder(CAPI_BIN), server).await;
        Self { management, azure: Azure::serving(simulator).await, audit }
    }

    async fn create(&mut self, args: &Args, ids: &[u32]) -> Creation {
        let namespace: &Namespace = &self.management;
        namespace.put(&secret("main", "clientSecret", "password")).await;
        namespace.put(&service_principal("default", "main")).await;
        let cluster = |index| Cluster::new(&format!("cluster-{index}"), SUBSCRIPTION, args.machines);
        let clusters = Vec::from_iter((0..args.clusters).map(cluster));
        tokio::time::sleep(SETTLING).await;

        let (began, cpu_before) = (Instant::now(), meters::cpu(ids));
        for_each(&clusters, async |cluster| cluster.create(namespace).await).await;
        let is_provisioned = |owner: &Value| owner["status"]["initialization"]["infrastructureProvisioned"] == true;
        for cluster in &clusters {
            wait_for(namespace, &owner_of(&cluster.object), is_provisioned).await;
        }
        eprintln!("  the last network after {:.0?}", began.elapsed());
        for machine in clusters.iter().flat_map(|cluster| &cluster.machines) {
            wait_for(namespace, &owner_of(machine), is_provisioned).await;
        }
        let time = began.elapsed();
        tokio::time::sleep(SETTLING).await;

        let is_vm = |id: &&String| id.rsplit('/').nth(1) == Some("virtualMachines");
        assert_eq!(self.azure.ids().iter().filter(is_vm).count(), args.clusters * args.machines);
        let writes = self.audit.take_writes();
        eprintln!("  provisioned in {time:.0?}, writes to Kubernetes: {writes}");
        eprintln!(
            "  reads of Azure: {}\n  writes to Azure: {}",
            Tally::of_reads(&self.azure),
            Tally::of_writes(&self.azure)
        );
        Creation {
            time,
            cpu: meters::cpu(ids) - cpu_before,
            azure_requests: self.azure.request_count(),
            kubernetes_writes: writes.total(),
            peak_mib: meters::peak_mib(ids),
        }
    }

    async fn rest(&mut self, args: &Args, ids: &[u32], creation: Creation) -> Cost {
        // So short a resync would spend Azure's quota of reads, and CAPZ would be measured failing and retrying.
        drop(Simulator::clone(&self.azure).without_throttling());
        let rest = Rest::measure(ids, &self.azure, &mut self.audit, args.resync).await;
        Cost { peak_mib: meters::peak_mib(ids).max(creation.peak_mib), creation, rest }
    }
}
