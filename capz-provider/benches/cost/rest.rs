//! The cost of staying as it is.

use std::time::Duration;

use tokio::time::sleep;

use crate::{
    meters::{self, Audit, Tally},
    support::Azure,
};

const RESYNCS: u32 = 2;

pub(crate) struct Rest {
    pub(crate) cpu_per_resync: Duration,
    pub(crate) reads_per_resync: f64,
    pub(crate) kubernetes_writes: usize,
}

impl Rest {
    /// Lets processes that have just started settle, and measures two resyncs.
    pub(crate) async fn measure(ids: &[u32], azure: &Azure, audit: &mut Audit, resync: Duration) -> Self {
        // CAPZ resyncs everything at once, so the measuring must begin and end between two of them.
        sleep(resync.mul_f64(1.5)).await;
        eprintln!("  after the restart, writes to Kubernetes: {}", audit.take_writes());
        azure.clear_log();
        let before = meters::cpu(ids);
        sleep(resync * RESYNCS).await;
        let cpu_per_resync = (meters::cpu(ids) - before) / RESYNCS;
        let reads = Tally::of_reads(azure);
        let writes = audit.take_writes();
        eprintln!("  in {RESYNCS} resyncs at rest, reads of Azure: {reads}");
        eprintln!("  writes to Azure: {}", Tally::of_writes(azure));
        eprintln!("  writes to Kubernetes: {writes}");
        let reads_per_resync = reads.total() as f64 / f64::from(RESYNCS);
        Self { cpu_per_resync, reads_per_resync, kubernetes_writes: writes.total() }
    }
}
