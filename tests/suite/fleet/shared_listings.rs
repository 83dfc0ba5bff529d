//! A listing may only confirm that nothing needs doing.

use std::time::Duration;

use capz::{
    MemoryStore, ResourceId,
    cluster::ClusterScope,
    sim::{ArmError, Fault, When},
};
use serde_json::json;

use super::workloads::{
    cluster, converge,
    fleet::{LISTING_AGE, sharing_listings},
    subscription,
};
use crate::support::Host;

async fn sharing() -> (Host, ClusterScope, ResourceId) {
    let (mut host, scope) = (Host::new(), cluster("demo", &subscription(0)));
    host.reconciler = sharing_listings(&host.azure);
    host.converge(&scope).await;
    tokio::time::sleep(LISTING_AGE).await;
    host.azure.clear_log();
    let table = scope.group_id().resource("Microsoft.Network/routeTables", "demo-node-routetable").unwrap();
    (host, scope, table)
}

#[tokio::test(start_paused = true)]
async fn a_second_pass_within_the_age_sends_nothing_and_drift_is_mended_after_it() {
    let (mut host, scope, table) = sharing().await;
    assert!(host.apply(&scope).await.is_done());
    host.azure.edit(&table, |table| table["tags"]["Name"] = json!("spoilt")).unwrap();
    host.azure.clear_log();
    assert!(host.apply(&scope).await.is_done());
    assert_eq!(host.azure.requests().len(), 0);

    tokio::time::sleep(LISTING_AGE + Duration::from_secs(1)).await;
    host.converge(&scope).await;
    // The listing still shows the drift, which a direct read shows to be mended.
    host.converge(&scope).await;
    assert_eq!(host.writes(), ["PUT routeTables/demo-node-routetable"]);
}

#[tokio::test(start_paused = true)]
async fn whatever_a_listing_gets_wrong_is_checked_with_a_direct_read() {
    let lies: [fn(&mut serde_json::Value); 3] = [
        |page| page["value"] = json!([]),
        |page| page["value"][0]["tags"] = json!({}),
        |page| page["value"][0]["properties"]["provisioningState"] = json!("Failed"),
    ];
    for lie in lies {
        let (mut host, scope, table) = sharing().await;
        host.azure.inject(When::list(), Fault::rewrite(lie));
        host.assert_quiet(&scope).await;
        assert!(host.azure.requests().iter().any(|request| request.is_for(&table)));
    }
}

#[tokio::test(start_paused = true)]
async fn without_the_right_to_list_a_pass_falls_back_to_direct_reads() {
    let (mut host, scope, table) = sharing().await;
    let other = cluster("other", &subscription(0));
    let mut others_store = MemoryStore::new();
    converge(&host.reconciler, &other, &mut others_store).await;
    tokio::time::sleep(LISTING_AGE).await;
    let refusal = host.azure.inject(When::list(), ArmError::new(403, "AuthorizationFailed"));
    converge(&host.reconciler, &other, &mut others_store).await;
    let refused = refusal.hits();
    host.azure.clear_log();
    assert!(host.apply(&scope).await.is_done());
    assert_eq!((host.read_count(), refusal.hits()), (9, refused));

    host.azure.edit(&table, |table| table["tags"]["Name"] = json!("spoilt")).unwrap();
    tokio::time::sleep(LISTING_AGE).await;
    host.converge(&scope).await;
    assert_eq!(host.writes(), ["PUT routeTables/demo-node-routetable"]);
}
