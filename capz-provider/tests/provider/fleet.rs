//! What many objects cost, counted in requests, and that they do not hold each other up.

use capz_sim::{Fault, When};
use futures::future::join_all;
use hyper::StatusCode;
use serde_json::json;

use crate::support::*;

const MACHINES: usize = 16;

#[tokio::test]
#[ignore = "starts a Kubernetes API server"]
async fn a_fleet_at_rest_is_checked_by_listings_which_show_drift_and_a_stopped_vm() {
    let world = World::new("fleet").await;
    let provider = world.start(&["--coalesce=2s"]);
    world.provision(&with(azure_cluster("demo"), "spec.additionalTags", json!({"team": "blue"}))).await;
    let machines = Vec::from_iter((0..MACHINES).map(|n| azure_machine("demo", &format!("m{n}"))));
    join_all(machines.iter().map(|machine| world.provision(machine))).await;

    // Neither our writing the provider ID nor Cluster API's copying it has anything read again. Another's edit has.
    let last = azure_machine("demo", "last");
    world.provision(&last).await;
    let reads = || world.azure.requests().iter().filter(|it| it.is_read() && it.id.ends_with("/last-nic")).count();
    world.witness("later").await;
    assert_eq!(reads(), 2, "one before its create, and one for its address");
    world.annotate(&last, "check", "now").await;
    until("it is read again", async || (reads() > 2).then_some(())).await;

    let listings = || world.azure.requests().iter().filter(|it| it.url.contains("statusOnly=true")).count();
    world.kill(provider).await;

    world.azure.clear_log();
    let _provider = world.start(&["--resync=4s"]);
    until("the first checks are over", async || (listings() >= 2).then_some(())).await;
    world.azure.clear_log();
    let before = world.proxy.requests().len();
    until("there have been more", async || (listings() >= 3).then_some(())).await;
    let direct = world.azure.requests_in("demo");
    assert!(direct.len() < MACHINES, "a resync without listings makes three for each machine: {direct:#?}");
    let of_kubernetes = world.proxy.requests().split_off(before);
    let is_needed =
        |it: &KubeRequest| ["/azuremachines/", "/azureclusters/", "/leases/"].iter().any(|own| it.path.contains(own));
    assert!(of_kubernetes.iter().all(|it| is_needed(it) && !it.is_write()), "{of_kubernetes:#?}");
    let of_network = of_kubernetes.iter().filter(|it| it.path.contains("/azureclusters/"));
    assert!(of_network.count() < MACHINES / 2, "the machines read their AzureCluster: {of_kubernetes:#?}");
    world.azure.assert_no_write();

    world.azure.post(vm_id("demo", "m1"), "powerOff", json!(null)).unwrap();
    world.azure.edit(vm_id("demo", "m2"), |vm| vm["tags"]["team"] = "red".into()).unwrap();
    world.says(&machines[1], "VMNotRunning").await;
    let team = || world.azure.get(vm_id("demo", "m2")).unwrap()["tags"]["team"].clone();
    until("the tag is put back", async || (team() == "blue").then_some(())).await;
}

#[tokio::test]
#[ignore = "starts a Kubernetes API server"]
async fn a_pause_or_a_withdrawn_right_stops_writes_even_when_no_watch_shows_it() {
    let world = World::new("stale").await;
    let _provider = world.start(&["--resync=2s"]);
    let own = world.put(&identity("own")).await;
    let tagged = |name| with(azure_cluster(name), "spec.additionalTags", json!({"team": "blue"}));
    let clusters = [tagged("paused"), acting_as(tagged("barred"), &own), tagged("well")];
    join_all(clusters.iter().map(|cluster| world.provision(cluster))).await;

    world.proxy.silence_watches();
    world.pause(&clusters[0]).await;
    world.patch(&own, json!({"spec": {"allowedNamespaces": null}})).await;
    for cluster in &clusters {
        world.azure.edit(vnet_id(name_of(cluster)), |vnet| vnet["tags"]["team"] = "red".into()).unwrap();
    }

    let team = |cluster| world.azure.get(vnet_id(cluster)).unwrap()["tags"]["team"].clone();
    world.wait(&clusters[0], "is paused", is_paused).await;
    world.says(&clusters[1], "NamespaceNotAllowedByIdentity").await;
    until("the third is mended", async || (team("well") == "blue").then_some(())).await;
    assert_eq!([team("paused"), team("barred")], ["red", "red"]);
}

#[tokio::test]
#[ignore = "starts a Kubernetes API server"]
async fn a_sign_in_that_hangs_holds_up_only_the_clusters_of_its_identity() {
    let world = World::new("hung").await;
    let stuck = world.put(&identity("stuck")).await;
    let hang = world.azure.inject(When::sign_in().once(), Fault::hang_before());
    for name in ["first", "second"] {
        world.create_owned(&acting_as(azure_cluster(name), &stuck)).await;
    }
    let _provider = world.start(&["--concurrency=1"]);
    hang.reached().await;

    world.create_owned(&azure_cluster("well")).await;
    until("it has begun", async || world.azure.contains(group_id("well")).then_some(())).await;
    for name in ["first", "second"] {
        assert!(world.get(&azure_cluster(name)).await["status"].is_null(), "a pass over {name} has ended");
    }
}

#[tokio::test]
#[ignore = "starts a Kubernetes API server"]
async fn building_writes_a_spec_once_has_two_events_for_each_object_and_opens_each_watch_once() {
    let world = World::new("thrift").await;
    let _provider = world.start(&["--coalesce=2s"]);
    let clusters = ["a", "b", "c"].map(azure_cluster);
    let machine = azure_machine("a", "worker");
    world.create_owned(&machine).await;
    join_all(clusters.iter().map(|cluster| world.provision(cluster))).await;
    let ready = world.provisioned(&machine).await;
    assert_eq!(ready["status"]["observedGeneration"], 2);

    let writes = world.proxy.writes();
    assert_eq!(writes.iter().filter(|it| it.changes_spec).count(), 4);
    let of_identity = writes.iter().filter(|it| it.path.ends_with("/azureclusteridentities/main"));
    assert_eq!(Vec::from_iter(of_identity.map(|it| it.status)), [StatusCode::OK; 3]);
    let events = world.list(&named("v1", "Event", "")).await;
    let normal = events.iter().filter(|it| it["type"] == "Normal" && it["involvedObject"]["name"] == "b");
    assert!(normal.count() <= 2, "{events:#?}");
    // A list, and the watch that follows it.
    assert_eq!(world.proxy.requests().iter().filter(|it| it.path.ends_with("/thrift/clusters")).count(), 2);
}
