//! Our conditions and operations, judged by CAPZ's own CustomResourceDefinitions.

use std::{collections::BTreeSet, time::Duration};

use capz::sim::{Fault, When};
use futures::{StreamExt, TryStreamExt};
use kube::runtime::{WatchStreamExt, watcher};
use serde_json::{Value, json};

use crate::support::{API_SERVER, World, package_file, sample, with};

const KINDS: [&str; 4] = ["AzureCluster", "AzureMachine", "AzureMachinePool", "AzureManagedControlPlane"];

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs KUBEBUILDER_ASSETS, and reads ../shared"]
async fn every_status_of_a_create_a_failure_and_a_delete_is_accepted_unpruned() {
    let crds = KINDS.map(|kind| package_file(&format!("../../../shared/crds/{}s.yaml", kind.to_lowercase())));
    API_SERVER.install_crds(&crds.join("\n---\n"));
    let world = World::new("schemas").await;
    let ours = [world.network(), sample("machine"), sample("pool"), sample("aks")];
    let [network, machine, pool, aks] = &ours;
    world.azure.inject(When::delete(), Fault::slow_operation(Duration::from_secs(2)));
    world.apply(&[network, machine, pool, aks, &sample("bootstrap")]);
    let histories = ours.each_ref().map(|object| {
        let events = watcher(world.api(object), watcher::Config::default());
        let until_gone =
            events.try_take_while(|event| std::future::ready(Ok(!matches!(event, watcher::Event::Delete(_)))));
        tokio::spawn(until_gone.applied_objects().map(|it| it.unwrap().data["status"].take()).collect::<Vec<_>>())
    });

    let _operator = world.start(&[]);
    world.join_until_ready(pool).await;
    world.ready(machine).await;
    world.ready(aks).await;
    world.apply(&[&with(network.clone(), "spec.azure.resourceGroup", "renamed")]);
    world.says(network, "cannot be renamed").await;
    for object in &ours {
        world.delete(object).await;
    }
    for object in &ours {
        world.gone(object).await;
    }

    let mut seen = BTreeSet::new();
    for ((kind, object), history) in KINDS.iter().zip(&ours).zip(histories) {
        let mut theirs = json!({
            "apiVersion": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": kind,
            "metadata": {"name": "judge"}, "spec": object["spec"]["azure"],
        });
        if object == aks {
            theirs = with(theirs, "spec.identityRef.name", "any");
        }
        world.put(&theirs).await;
        let mut history = history.await.unwrap();
        history.dedup();
        for status in history.iter().filter(|status| !status.is_null()) {
            let [conditions, operations] = ["conditions", "longRunningOperationStates"].map(|key| &status[key]);
            let sent = json!({"conditions": conditions, "longRunningOperationStates": operations});
            let kept = world.patch_status(&theirs, sent).await["status"].take();
            assert_eq!((&kept["conditions"], &kept["longRunningOperationStates"]), (conditions, operations));
            seen.extend(texts(operations, "type").map(|verb| format!("{kind} {verb}")));
            seen.extend(texts(conditions, "status").chain(texts(conditions, "severity")).map(str::to_owned));
        }
    }
    let operations = KINDS.iter().flat_map(|kind| ["PUT", "DELETE"].map(|verb| format!("{kind} {verb}")));
    for expected in operations.chain(["True", "False", "Unknown", "Info", "Error"].map(str::to_owned)) {
        assert!(seen.contains(&expected), "{expected} was not put to the test, only {seen:?}");
    }
}

fn texts<'a>(list: &'a Value, key: &'a str) -> impl Iterator<Item = &'a str> {
    list.as_array().into_iter().flatten().filter_map(move |item| item[key].as_str())
}
