use capz::conditions::{ConditionType, Severity};

use super::fixture::*;

fn scale_set_list() -> String {
    let group = ResourceId::group(SUBSCRIPTION, "MC_demo_demo_westeurope").unwrap();
    format!("{group}/providers/Microsoft.Compute/virtualMachineScaleSets")
}

fn listings(azure: &Simulator) -> usize {
    azure.requests().iter().filter(|request| request.is_for(scale_set_list())).count()
}

fn hide_scale_sets(azure: &Simulator) -> capz::sim::Injection {
    azure.inject(When::list().id(scale_set_list()), Fault::rewrite(|page| page["value"] = json!([])))
}

#[tokio::test(start_paused = true)]
async fn provider_ids_are_sorted_and_spelt_as_nodes_spell_them() {
    let (mut host, scope) =
        (Host::new(), scope(&cluster().with_pool(user("u").with_replicas(2)).with_pool(user("none").with_replicas(0))));
    let outputs = json!(scope.outputs(&host.converge(&scope).await));

    let is_of_pool = |id: &String| host.azure.get(id).unwrap()["tags"]["aks-managed-poolName"] == "u";
    let scale_set = host.azure.ids().into_iter().find(is_of_pool).unwrap().parse::<ResourceId>().unwrap();
    let prefix = format!(
        "azure:///subscriptions/{SUBSCRIPTION}/resourceGroups/mc_demo_demo_westeurope/providers/Microsoft.Compute"
    );
    let ids =
        [0, 1].map(|index| format!("{prefix}/virtualMachineScaleSets/{}/virtualMachines/{index}", scale_set.name()));
    let expected =
        json!({"ready": true, "autoscaled": false, "version": "1.30.3", "replicas": 2, "providerIDList": ids});
    assert_eq!(outputs["pools"]["u"], expected);
    assert_eq!(outputs["pools"]["none"]["providerIDList"], json!([]));
}

#[tokio::test(start_paused = true)]
async fn a_pool_whose_scale_set_is_not_listed_yet_is_waiting_and_the_name_is_then_remembered() {
    let (mut host, scope) = (Host::new(), scope(&cluster().with_pool(user("u"))));
    let lag = hide_scale_sets(&host.azure);
    let report = host.apply_for(&scope, 30 * MINUTE).await;

    let condition = report.conditions().get(&ConditionType::AGENT_POOLS_READY).unwrap();
    assert_eq!(condition.severity(), Some(Severity::Info));
    assert!(condition.to_string().contains("waiting for Azure to list the scale set of a, u"), "{condition}");
    let outputs = scope.outputs(&report);
    assert!(!report.is_done() && report.errors().count() == 0 && !outputs.pools["u"].ready);
    assert!(outputs.control_plane_endpoint.is_some());

    lag.lift();
    host.azure.clear_log();
    tokio::time::sleep(report.requeue_after()).await;
    assert!(host.apply(&scope).await.is_done());
    assert_eq!(listings(&host.azure), 1, "two pools share one listing");
    host.restart();
    host.assert_quiet(&scope).await;
    assert_eq!(listings(&host.azure), 1, "a settled pass lists no scale sets");
}

#[tokio::test(start_paused = true)]
async fn pools_with_scopes_of_their_own_share_one_listing() {
    let mut host = converged(&scope(&cluster().with_pool(user("u")))).await;
    host.restart();
    for pool in [system("a"), user("u")] {
        assert!(host.sibling().apply(&pool_scope(&pool)).await.is_done());
    }
    assert_eq!(listings(&host.azure), 1);
}

#[tokio::test(start_paused = true)]
async fn a_pool_that_vanished_is_made_again_and_its_new_nodes_are_found() {
    let scope = scope(&cluster().with_pool(user("u").with_replicas(2)));
    let mut host = converged(&scope).await;
    host.azure.delete(pool_id("u")).unwrap();
    let nodes = scope.outputs(&host.converge(&scope).await).pools.remove("u").unwrap().provider_id_list.unwrap();
    assert_eq!(nodes.iter().filter(|node| host.azure.contains(node.resource_id())).count(), 2);
}

#[tokio::test(start_paused = true)]
async fn having_no_right_to_the_node_group_is_reported_and_holds_up_no_write() {
    let mut host = converged(&scope(&cluster())).await;
    let group = ResourceId::group(SUBSCRIPTION, "MC_demo_demo_westeurope").unwrap();
    host.azure.inject(When::any().under(group), ArmError::new(403, "AuthorizationFailed"));
    let scope = scope(&cluster().with_pool(user("u")));
    assert_fails(&host.settle(&scope).await, ErrorKind::Forbidden, "AuthorizationFailed");
    assert_eq!(held_pools(&host.azure), ["a:System", "u:User"]);
    host.destroy(&scope).await;
}
