//! A subscription or a sign-in that is not yet fit to be written to.

use capz::{
    ErrorKind, GenericResource, MemoryStore, Progress,
    sim::{ArmError, Fault, Method, When},
};
use serde_json::json;

use super::fixture::*;
use crate::support::{Host, Outdated, SUBSCRIPTION};

const NETWORK: &str = "Microsoft.Network";

fn provider() -> String {
    format!("/subscriptions/{SUBSCRIPTION}/providers/{NETWORK}")
}

fn new_subscription() -> Host {
    let host = Host::new();
    host.azure.unregister_provider(NETWORK);
    host
}

fn registrations(host: &Host) -> usize {
    host.azure.requests().iter().filter(|request| request.method == Method::Post).count()
}

#[tokio::test(start_paused = true)]
async fn a_plan_names_a_missing_provider_and_apply_registers_it_once_before_anything_else() {
    let (mut host, scope) = (new_subscription(), scope([group(), vnet(), table()]));
    let plan = host.reconciler.plan(&scope, &host.state().await).await.unwrap().to_string();
    assert_eq!(plan.matches("first: registering the provider Microsoft.Network").count(), 1, "{plan}");
    assert_eq!(host.writes(), [""; 0]);

    assert!(host.settle(&scope).await.is_done());
    assert_eq!((host.azure.writes()[0].method, registrations(&host)), (Method::Post, 1));
    assert!(host.azure.get(vnet_id()).is_some());

    host.restart();
    host.azure.clear_log();
    host.assert_quiet(&scope).await;
    assert!(host.azure.requests().iter().all(|request| request.id != provider()));
}

#[tokio::test(start_paused = true)]
async fn a_store_that_objects_before_a_write_stops_the_registration_too() {
    let host = new_subscription();
    let report = host.reconciler.apply(&scope([group(), vnet()]), &mut Outdated(MemoryStore::new())).await;
    assert!(report.to_string().contains("the spec has changed"), "{report}");
    assert_eq!(host.writes(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn without_the_right_to_register_nothing_is_built_and_the_error_gives_the_command() {
    let (mut host, scope) = (new_subscription(), scope([group(), vnet()]));
    let refusal = host.azure.inject(When::post(), ArmError::new(403, "AuthorizationFailed"));
    let error = host.settle(&scope).await.into_result().unwrap_err();
    let command = format!("`az provider register --namespace {NETWORK} --subscription {SUBSCRIPTION}`");
    assert!(error.kind() == ErrorKind::Forbidden && error.message().contains(&command), "{error}");
    assert_eq!(host.azure.ids(), [""; 0]);

    refusal.lift();
    host.converge(&scope).await;
}

#[tokio::test(start_paused = true)]
async fn a_provider_that_cannot_be_read_is_registered_when_a_create_is_refused_for_it() {
    for fault in [ArmError::new(403, "AuthorizationFailed").into(), Fault::hang_before()] {
        let mut host = new_subscription();
        let unreadable = host.azure.inject(When::get().id(provider()), fault);
        assert!(host.settle(&scope([group(), vnet(), table()])).await.is_done());
        assert!(unreadable.hits() > 0 && host.azure.get(vnet_id()).is_some());
    }
}

#[tokio::test(start_paused = true)]
async fn one_resource_by_itself_gets_its_provider_registered_too() {
    let (host, mut store) = (new_subscription(), MemoryStore::new());
    host.azure.put(group_id(), json!({"location": "westeurope"})).unwrap();
    let step = async |spec: &GenericResource, store: &mut MemoryStore| {
        host.reconciler.create_or_update_resource(spec, &owner(), store).await.unwrap()
    };
    while let Progress::Pending(pending) = step(&table(), &mut store).await {
        tokio::time::sleep(pending.requeue_after()).await;
    }
    assert_eq!((host.azure.get(table_id()).is_some(), registrations(&host)), (true, 1));
}

#[tokio::test(start_paused = true)]
async fn a_user_without_mfa_is_told_at_once_how_to_sign_in() {
    let (mut host, scope) = (Host::new(), scope([group(), vnet()]));
    let demand = host.azure.inject(When::write(), ArmError::mfa_required());
    let report = host.apply(&scope).await;
    assert!(report.is_stuck(), "{report}");
    let claims = "eyJhY2Nlc3NfdG9rZW4iOnsiYWNycyI6eyJlc3NlbnRpYWwiOnRydWUsInZhbHVlcyI6WyJwMSJdfX19";
    assert!(report.to_string().contains(&format!("`az login --claims-challenge {claims}`")), "{report}");

    demand.lift();
    host.converge(&scope).await;
}
