//! A VM and its extensions share one small read quota, which refills a token at a time.

use std::time::Duration;

use capz::{Getter, Target, machine::MachineScope, sim};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::fixture::*;

const SOON: Duration = Duration::from_secs(300);

/// A converged machine whose role has every pass read the VM before its extensions.
async fn machine_with(extension_count: usize) -> (Site, MachineScope) {
    let extension = |n| json!({"name": format!("e{n}"), "type": format!("T{n}"), "publisher": "P", "version": "1.0"});
    let mut site = Site::new().await;
    let node = site.node(json!({
        "identity": "SystemAssigned",
        "systemAssignedIdentityRole": {"definitionID": READER, "scope": group()},
        "vmExtensions": Value::from_iter((0..extension_count).map(extension)),
    }));
    site.host.converge(&node).await;
    sleep(HOUR).await;
    (site, node)
}

/// As another process, reads the VM until nothing is left of its quota.
async fn spend_the_quota(site: &Site) {
    let other = sim::client(&site.azure).unwrap().build().unwrap();
    let vm = Target::new(vm("node"), "2024-07-01");
    while other.get(&vm).await.is_ok() {}
    site.azure.clear_log();
}

#[tokio::test(start_paused = true)]
async fn a_machine_whose_quota_is_spent_still_gets_to_all_its_extensions() {
    for extension_count in [1, 2, 8, 14, 20] {
        let (mut site, node) = machine_with(extension_count).await;
        spend_the_quota(&site).await;
        let last = site.host.apply_for(&node, SOON).await;
        assert!(last.is_done(), "with {extension_count} extensions:\n{last}");
        assert_eq!(site.host.writes(), [""; 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_host_that_comes_back_early_does_not_starve_the_extensions() {
    let (mut site, node) = machine_with(2).await;
    spend_the_quota(&site).await;
    let start = Instant::now();
    while !site.host.apply(&node).await.is_done() {
        assert!(start.elapsed() < SOON, "the extensions were never read");
        sleep(Duration::from_secs(1)).await;
    }
    let refused = site.azure.requests().iter().filter(|request| request.status == Some(429)).count();
    assert_eq!(refused, 1, "only the first read should find out that the quota is spent");
}
