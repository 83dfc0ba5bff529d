//! Listings confirm that a machine is as it should be, and decide nothing else.

use std::time::Duration;

use capz::{
    ErrorKind,
    machine::{MachineRole, MachineScope},
    sim::{self, ArmError, When},
};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::fixture::*;

const AGE: Duration = Duration::from_secs(300);

/// A converged machine, whose host then restarts with shared listings.
async fn sharing(mut site: Site, scope: MachineScope) -> (Site, MachineScope) {
    site.host.converge(&scope).await;
    sleep(HOUR).await;
    site.host.reconciler = sim::reconciler_with(&site.azure, |client| client.with_shared_listings(AGE)).unwrap();
    site.azure.clear_log();
    (site, scope)
}

async fn worker(fields: Value) -> (Site, MachineScope) {
    let site = Site::new().await;
    let node = site.node(fields);
    sharing(site, node).await
}

fn data_disk() -> Value {
    json!([{"nameSuffix": "data", "diskSizeGB": 8}])
}

#[tokio::test(start_paused = true)]
async fn a_machine_at_rest_reads_nothing_of_its_own_and_reports_the_same() {
    for (location, role, fields) in [
        (WITH_ZONES, MachineRole::Node, json!({})),
        (WITH_ZONES, MachineRole::Node, json!({"allocatePublicIP": true, "sshPublicKey": ""})),
        (WITH_ZONES, MachineRole::ControlPlane, json!({"dataDisks": data_disk()})),
        (WITHOUT_ZONES, MachineRole::ControlPlane, json!({})),
    ] {
        let site = Site::of(cluster(json!({"location": location}))).await;
        let scope = machine(&site.cluster, "node", role, &spec(fields.clone()));
        let (mut site, scope) = sharing(site, scope).await;
        let listed = site.host.assert_quiet(&scope).await;
        let direct: Vec<_> =
            site.azure.requests().into_iter().filter(|it| it.id.contains("/resourceGroups/")).collect();
        assert!(direct.is_empty(), "{role:?} {fields}: {direct:#?}");

        site.host.configure(capz::Reconciler::without_shared_listings);
        let read = site.host.assert_quiet(&scope).await;
        assert!(site.azure.requests().iter().any(|it| it.is_for(vm("node"))));
        assert_eq!(scope.outputs(&listed), scope.outputs(&read));
    }
}

#[tokio::test(start_paused = true)]
async fn nor_does_one_whose_host_has_dropped_what_only_the_first_boot_needs() {
    let mut site = Site::new().await;
    site.create(json!({})).await;
    let created = spec(json!({"providerID": format!("azure://{}", vm("node"))}));
    let node = bare(&site.cluster, "node", MachineRole::Node, &created).unwrap();
    let (mut site, node) = sharing(site, node).await;
    site.host.assert_quiet(&node).await;
    assert!(!site.azure.requests().iter().any(|it| it.is_for(vm("node"))));
}

#[tokio::test(start_paused = true)]
async fn the_reads_that_end_a_create_stand_for_listings_and_age_as_they_do() {
    let mut site = Site::new().await;
    site.host.reconciler = sim::reconciler_with(&site.azure, |client| client.with_shared_listings(AGE)).unwrap();
    let node = site.node(json!({}));
    site.host.converge(&node).await;
    site.azure.clear_log();
    site.host.assert_quiet(&node).await;
    assert_eq!(site.azure.requests().len(), 0);

    site.azure.post(vm("node"), "powerOff", json!(null)).unwrap();
    sleep(AGE).await;
    assert!(!site.host.apply(&node).await.conditions().is_ready());
}

#[tokio::test(start_paused = true)]
async fn a_stopped_vm_shows_once_the_listing_has_aged_and_a_started_one_at_once() {
    let (mut site, node) = worker(json!({})).await;
    site.host.assert_quiet(&node).await;
    site.azure.post(vm("node"), "powerOff", json!(null)).unwrap();
    sleep(AGE).await;
    assert_eq!(only_error(&site.host.apply(&node).await).kind(), ErrorKind::Stopped);
    site.azure.post(vm("node"), "start", json!(null)).unwrap();
    assert!(node.outputs(&site.host.apply(&node).await).ready);
    assert_eq!(site.host.writes(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_listing_never_undoes_what_a_later_read_has_shown() {
    let (mut site, node) = worker(json!({})).await;
    site.host.assert_quiet(&node).await;
    site.azure.edit(vm("node"), |vm| vm["properties"]["hardwareProfile"]["vmSize"] = json!("Standard_D4s_v3")).unwrap();
    let direct = site.host.reconciler.clone().without_shared_listings();
    assert_eq!(only_error(&direct.apply(&node, &mut site.host.store).await).kind(), ErrorKind::Immutable);
    assert_eq!(only_error(&site.host.apply(&node).await).kind(), ErrorKind::Immutable);
}

#[tokio::test(start_paused = true)]
async fn a_disk_that_was_detached_after_the_listing_is_attached_again_and_not_made_anew() {
    let (mut site, node) = worker(json!({"dataDisks": data_disk()})).await;
    site.host.assert_quiet(&node).await;
    site.azure.edit(vm("node"), |vm| vm["properties"]["storageProfile"]["dataDisks"] = json!([])).unwrap();
    site.host.converge(&site.node(json!({"dataDisks": data_disk(), "additionalTags": {"team": "blue"}}))).await;
    assert_eq!(site.at(&vm("node"), "/properties/storageProfile/dataDisks/0/createOption"), "Attach");
    assert!(site.azure.writes().iter().all(|write| write.status < Some(300)));
}

#[tokio::test(start_paused = true)]
async fn without_a_listing_of_power_states_the_vm_is_read() {
    let (mut site, node) = worker(json!({})).await;
    site.azure.post(vm("node"), "powerOff", json!(null)).unwrap();
    site.azure.inject(When::list().nth(2), ArmError::new(403, "AuthorizationFailed"));
    assert_eq!(only_error(&site.host.apply(&node).await).kind(), ErrorKind::Stopped);
    let refused = site.azure.requests().into_iter().find(|it| it.status == Some(403));
    assert!(refused.unwrap().url.contains("statusOnly=true"));
}
