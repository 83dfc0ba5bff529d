//! What a machine waits for, what it is made of, what it reports and what it costs.

use base64::{Engine, prelude::BASE64_STANDARD};
use capz::{
    ErrorKind, Outcome, Policy,
    conditions::ConditionType,
    machine::{MachineRole, MachineSpec},
    sim::{ArmError, When},
};
use serde_json::json;

use super::fixture::*;

#[tokio::test(start_paused = true)]
async fn a_worker_boots_the_reference_image_with_its_bootstrap_data() {
    let mut site = Site::new().await;
    let node = site.create(json!({"sshPublicKey": BASE64_STANDARD.encode(SSH_KEY)})).await;

    assert_eq!(site.added(), ["disks/node_OSDisk", "networkInterfaces/node-nic", "virtualMachines/node"]);
    assert_eq!(
        site.at(&vm("node"), "/properties/storageProfile/imageReference/communityGalleryImageId"),
        "/CommunityGalleries/ClusterAPI-f72ceb4f-5159-4c26-a0fe-2ea738f0d019/Images/capi-ubun2-2404/Versions/1.34.3"
    );
    let sent = site.azure.secret(vm("node"), "/properties/osProfile/customData");
    assert_eq!(sent, Some(json!(BASE64_STANDARD.encode(BOOTSTRAP))));
    let key = site.at(&vm("node"), "/properties/osProfile/linuxConfiguration/ssh/publicKeys/0");
    assert_eq!(key, json!({"path": "/home/capi/.ssh/authorized_keys", "keyData": SSH_KEY}));
    assert_eq!(site.at(&nic("node-nic"), "/properties/enableAcceleratedNetworking"), true);
    site.assert_deletes_cleanly(&node).await;
}

#[tokio::test(start_paused = true)]
async fn names_and_tags_are_a_stored_format() {
    let mut site = Site::of(cluster(json!({"location": WITHOUT_ZONES, "additionalTags": {"a": "1", "b": "1"}}))).await;
    let spec = spec(json!({
        "additionalTags": {"b": "2"},
        "networkInterfaces": [{}, {}],
        "dataDisks": [{"nameSuffix": "etcd", "diskSizeGB": 32}],
        "identity": "SystemAssigned",
        "systemAssignedIdentityRole": {"definitionID": READER, "scope": group()},
        "disableVMBootstrapExtension": false,
    }));
    site.host.converge(&machine(&site.cluster, "cp", MachineRole::ControlPlane, &spec)).await;

    let expected = [
        "availabilitySets/demo_control-plane-as",
        "disks/cp_OSDisk",
        "disks/cp_etcd",
        "extensions/CAPZ.Linux.Bootstrapping",
        "inboundNatRules/cp",
        "networkInterfaces/cp-nic-0",
        "networkInterfaces/cp-nic-1",
        "roleAssignments/061c759c-e37a-57b0-bf15-388f8db5e804",
        "virtualMachines/cp",
    ];
    assert_eq!(site.added(), expected);
    let tags = json!({
        "a": "1",
        "b": "2",
        "Name": "cp",
        "capz-rs_owner": "default/cp",
        "kubernetes.io_cluster_demo": "owned",
        "sigs.k8s.io_cluster-api-provider-azure_cluster_demo": "owned",
        "sigs.k8s.io_cluster-api-provider-azure_role": "control-plane",
    });
    assert_eq!(site.at(&vm("cp"), "/tags"), tags);
}

#[tokio::test(start_paused = true)]
async fn the_outputs_give_the_provider_id_the_zone_and_every_address() {
    let mut site = Site::of(cluster(json!({"resourceGroup": "Demo"}))).await;
    let report = site.cluster_host.apply(&site.cluster).await;
    let zone = site.cluster.outputs(&report).failure_domains.into_keys().next_back().unwrap();
    let node = site.node(json!({"allocatePublicIP": true, "failureDomain": "1"})).with_failure_domain(zone);
    let report = site.host.converge(&node).await;

    let expected = json!({
        "ready": true,
        "providerID": format!("azure://{}", vm("node")),
        "vmState": "Succeeded",
        "powerState": "running",
        "failureDomain": "3",
        "addresses": [
            {"type": "InternalDNS", "address": "node"},
            {"type": "InternalIP", "address": primary(&site.azure, "node-nic")["privateIPAddress"]},
            {"type": "ExternalIP", "address": site.at(&network("publicIPAddresses", "pip-node"), "/properties/ipAddress")},
        ],
    });
    assert_eq!(json!(node.outputs(&report)), expected);
}

#[tokio::test(start_paused = true)]
async fn nothing_is_created_before_the_cluster_and_the_bootstrap_data_are_ready() {
    let mut site = Site::new().await;
    let node = site.node(json!({}));
    site.azure.clear_log();
    let _ = site.host.apply(&node.clone().awaiting_cluster()).await;
    assert_eq!(site.azure.requests().len(), 0, "the network needs the quota");
    let waits = [
        (node.clone().awaiting_cluster(), "WaitingForClusterInfrastructure"),
        (node.clone().with_bootstrap_data(None), "WaitingForBootstrapData"),
    ];
    for (waiting, expected) in waits {
        let report = site.host.apply(&waiting).await;
        assert!(!report.is_done() && report.errors().next().is_none(), "{report}");
        assert_eq!(reason(&report, ConditionType::VM_RUNNING), expected);
        assert_eq!(reason(&report, ConditionType::READY), expected);
    }
    assert_eq!(site.host.writes(), [""; 0]);

    let report = site.host.apply_until(&node, |_| site.azure.contains(vm("node"))).await;
    assert_eq!(reason(&report, ConditionType::VM_RUNNING), "VMCreating");
}

#[tokio::test(start_paused = true)]
async fn a_create_that_was_cut_short_is_never_sent_again_without_bootstrap_data() {
    let mut site = Site::new().await;
    let node = site.node(json!({}));
    let lost = site.azure.inject(When::put().id(vm("node")).once(), capz::sim::Fault::drop_request());
    site.host.apply_until(&node, |_| lost.hits() == 1).await;

    let report = site.host.apply_for(&node.with_bootstrap_data(None), HOUR / 4).await;
    assert!(!site.azure.contains(vm("node")));
    assert_eq!(reason(&report, ConditionType::VM_RUNNING), "WaitingForBootstrapData");
}

#[tokio::test(start_paused = true)]
async fn a_live_machine_needs_neither_bootstrap_data_nor_a_version_nor_the_skus() {
    let mut site = Site::new().await;
    site.create(json!({})).await;
    site.host.restart();
    site.azure.inject(When::list(), ArmError::new(403, "AuthorizationFailed"));

    let mut spec = MachineSpec::new(SIZE);
    spec.additional_tags.insert("team".into(), "a".into());
    let node = bare(&site.cluster, "node", MachineRole::Node, &spec).unwrap().going_with_cluster();
    site.host.converge(&node).await;
    assert_eq!(
        site.host.writes(),
        ["PUT networkInterfaces/node-nic", "PATCH virtualMachines/node", "Merge disks/node_OSDisk"]
    );
    site.host.assert_quiet(&node).await;
    site.host.lose_state_and_recover();
    site.assert_deletes_cleanly(&node).await;
}

#[tokio::test(start_paused = true)]
async fn a_converged_worker_costs_three_reads_and_four_with_an_extension() {
    for location in [WITH_ZONES, WITHOUT_ZONES] {
        let mut site = Site::of(cluster(json!({"location": location}))).await;
        for (fields, reads) in [(json!({}), 3), (json!({"disableVMBootstrapExtension": false}), 4)] {
            let node = site.node(fields).with_deployment("md-0");
            site.host.converge(&node).await;
            site.host.restart();
            site.azure.clear_log();
            let report = site.host.apply(&node).await;
            assert!(node.outputs(&report).ready, "{:?}", report.conditions());
            assert_eq!((site.host.read_count(), site.azure.requests().len()), (reads, reads), "in {location}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_vanished_vm_is_reported_and_never_recreated() {
    let mut site = Site::new().await;
    let node = site.create(json!({"disableVMBootstrapExtension": false})).await;
    site.azure.delete(vm("node")).unwrap();

    let report = site.host.apply_for(&node, HOUR).await;
    assert_eq!(only_error(&report).kind(), ErrorKind::Vanished);
    assert_eq!(reason(&report, ConditionType::VM_RUNNING), "Failed");

    // With no State, the provider ID that the host wrote back says as much.
    site.host.lose_state_and_recover();
    let node = site.node(json!({"providerID": format!("azure://{}", vm("node"))}));
    let report = site.host.apply_for(&node, HOUR).await;
    assert_eq!(only_error(&report).kind(), ErrorKind::Vanished);
    assert_eq!(reason(&report, ConditionType::VM_RUNNING), "Failed");
    assert_eq!(site.host.writes(), [""; 0]);
    site.assert_deletes_cleanly(&node).await;
}

#[tokio::test(start_paused = true)]
async fn an_evicted_spot_machine_is_reported_as_stopped_and_left_alone() {
    let mut site = Site::new().await;
    let disk = json!({"nameSuffix": "data", "diskSizeGB": 8, "managedDisk": {"storageAccountType": "Premium_LRS"}});
    let node = site.create(json!({"spotVMOptions": {}, "osDisk": {"diskSizeGB": 64}, "dataDisks": [disk]})).await;
    site.azure.post(vm("node"), "deallocate", json!(null)).unwrap();

    let plan = site.host.reconciler.plan(&node, &site.host.state().await).await.unwrap();
    assert!(plan.has_changes() && plan.to_string().contains("the VM is deallocated"), "{plan}");
    let report = site.host.settle(&node).await;
    assert!(report.is_stuck() && only_error(&report).message().contains("start it"), "{report}");
    assert_eq!(only_error(&report).kind(), ErrorKind::Stopped);
    assert_eq!(reason(&report, ConditionType::READY), "VMNotRunning");
    let outputs = node.outputs(&report);
    assert_eq!((outputs.ready, outputs.power_state.as_deref()), (false, Some("deallocated")));
    assert!(report.into_result().is_err());
    let saves = site.host.store.save_count();
    assert!(!site.host.apply(&node).await.is_done());
    assert_eq!((site.host.writes().len(), site.host.store.save_count()), (0, saves));

    site.azure.post(vm("node"), "start", json!(null)).unwrap();
    assert!(node.outputs(&site.host.apply(&node).await).ready);
}

#[tokio::test(start_paused = true)]
async fn a_vm_with_no_owner_is_an_error_until_it_is_observed_or_adopted() {
    let mut site = Site::new().await;
    site.create(json!({})).await;
    for id in [vm("node"), compute("disks", "node_OSDisk"), nic("node-nic")] {
        site.azure.edit(id, |body| body["tags"] = json!({})).unwrap();
    }
    site.host.lose_state_and_recover();
    let role = json!({"definitionID": READER, "scope": group()});
    let node = site.node(
        json!({"identity": "SystemAssigned", "systemAssignedIdentityRole": role, "vmExtensions": [script("true")]}),
    );

    // Without CAPZ's tag, adopting the whole scope does not take it.
    site.host.configure(|reconciler| reconciler.with_policy(Policy::new().adopt()));
    for report in [site.host.settle(&node).await, site.host.settle_delete(&node).await] {
        assert_eq!(
            (only_error(&report).kind(), only_error(&report).resource()),
            (ErrorKind::NotOwned, Some(&vm("node")))
        );
        assert_eq!(node.outputs(&report).provider_id, None);
    }

    site.host.configure(|reconciler| reconciler.with_policy(Policy::new().observe_only()));
    let report = site.host.converge(&node).await;
    assert!(report.resources().iter().all(|it| matches!(it.outcome(), Outcome::Unmanaged)), "{report}");
    assert_eq!(node.outputs(&report).addresses.len(), 2);
    site.host.destroy(&node).await;
    assert_eq!(site.host.writes(), [""; 0]);

    site.host.restart();
    for id in [vm("node"), nic("node-nic")] {
        site.host.configure(|reconciler| reconciler.with_policy_for(id, Policy::new().adopt()));
    }
    site.host.converge(&node).await;
    site.assert_deletes_cleanly(&node).await;
}
