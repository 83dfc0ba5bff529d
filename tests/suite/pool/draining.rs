//! The host's part: draining, and seeing the nodes.

use std::time::Duration;

use capz::{
    Error, ErrorKind, MemoryStore, Progress, Result, State, Store, async_trait,
    conditions::{Reason, Severity},
    pool::{Drain, DrainTimeout, Instance, OrchestrationMode, Replicas, WithoutDraining},
    sim::Boot,
};
use tokio::time::Instant;

use super::fixture::*;
use crate::support::Outdated;

async fn shrinking_with_a_hung_drain() -> Pool {
    let mut pool = Pool::of(3, spec_in(OrchestrationMode::Flexible)).await;
    (pool.nodes.get().drain_time, pool.replicas) = (Duration::MAX, Replicas::Fixed(2));
    pool
}

#[tokio::test(start_paused = true)]
async fn exactly_one_instance_of_that_pool_is_drained_and_then_deleted() {
    let flexible = spec_in(OrchestrationMode::Flexible);
    let mut pool = Pool::of(3, flexible.clone()).await;
    let mut other = Pool::on(&pool.azure, "workers-b", Replicas::Fixed(3), flexible).created().await;
    let (before, resources) = (pool.names(), pool.azure.ids().len());
    (pool.nodes.get().drain_time, pool.replicas) = (2 * MINUTE, Replicas::Fixed(2));

    let report = pool.pass().await;
    assert_eq!((condition(&report, &DRAINING).reason(), pool.deleted().len()), (Some(&Reason::DRAINING), 0));
    pool.host.restart();
    pool.converge().await;
    let cordoned: Vec<_> = pool.nodes.get().cordoned.keys().cloned().collect();
    assert!(cordoned.len() == 1 && before.contains(&cordoned[0]) && pool.deleted() == cordoned, "{cordoned:?}");
    assert_eq!(pool.azure.ids().len(), resources - 3, "its VM, disk and interface go");
    pool.assert_settled(2).await;
    other.assert_settled(3).await;
}

#[tokio::test(start_paused = true)]
async fn a_hung_drain_is_reported_and_by_default_never_overruled() {
    let mut pool = shrinking_with_a_hung_drain().await;
    let report = pool.run_for(40 * MINUTE).await;
    let draining = condition(&report, &DRAINING);
    assert_eq!((draining.reason(), draining.severity()), (Some(&Reason::DRAINING_FAILED), Some(Severity::Warning)));
    assert!(draining.message().contains("overdue") && draining.message().contains("3 pods left"), "{draining}");
    assert!(report.is_stuck(), "{report}");
    assert_eq!((pool.deleted().len(), pool.nodes.get().cordoned.len()), (0, 1));
}

#[tokio::test(start_paused = true)]
async fn a_timeout_that_deletes_runs_on_across_a_restart() {
    let mut pool = shrinking_with_a_hung_drain().await;
    pool.equip = |scope, nodes| with_nodes(scope, nodes).with_drain_timeout(DrainTimeout::Delete(5 * MINUTE));
    pool.may_skip_drain = true;
    let start = Instant::now();
    pool.run_for(3 * MINUTE).await;
    pool.host.restart();
    pool.until(|pool, _| pool.deleted().len() == 1).await;
    assert_eq!(start.elapsed().as_secs(), 300);
}

/// Fails, and says whether the State already named its instance.
struct Broken(MemoryStore);

#[async_trait]
impl Drain for Broken {
    async fn drain(&self, instance: &Instance) -> Result<Progress<()>> {
        let is_saved = self.0.json().unwrap().contains(&format!(r#""victims":{{"{}""#, instance.instance_id));
        Err(Error::new(ErrorKind::Forbidden, format!("cannot evict; saved: {is_saved}")))
    }
}

/// As a store is once its lease is lost.
struct ReadOnly(State);

#[async_trait]
impl Store for ReadOnly {
    async fn load(&mut self) -> Result<State> {
        Ok(self.0.clone())
    }

    async fn save(&mut self, _: &State) -> Result<()> {
        Err(Error::store("the lease is lost"))
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_that_can_no_longer_save_stops_draining() {
    let mut pool = shrinking_with_a_hung_drain().await;
    pool.run_for(MINUTE).await;
    assert_eq!(std::mem::take(&mut pool.nodes.get().cordoned).len(), 1);

    let report = pool.host.reconciler.apply(&pool.scope(), &mut ReadOnly(pool.host.state().await)).await;
    assert!(pool.nodes.get().cordoned.is_empty(), "{report}");
}

#[tokio::test(start_paused = true)]
async fn a_store_that_objects_before_a_write_stops_requests_and_drains() {
    let mut pool = Pool::of(2, spec()).await;
    pool.host.azure.clear_log();
    for replicas in [1, 3] {
        pool.replicas = Replicas::Fixed(replicas);
        let mut store = Box::new(Outdated(MemoryStore::from_json(pool.host.state().await.to_json())));
        let report = pool.host.reconciler.apply(&pool.scope(), &mut store).await;
        assert!(report.to_string().contains("the spec has changed"), "{report}");
    }
    assert!(pool.nodes.get().cordoned.is_empty());
    assert_eq!(pool.host.writes(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_victim_is_saved_before_it_is_drained_and_an_error_never_counts_as_drained() {
    let mut pool = Pool::of(2, spec()).await;
    pool.replicas = Replicas::Fixed(1);
    let scope =
        pool.scope().with_drain(Broken(pool.host.store.clone())).with_drain_timeout(DrainTimeout::Delete(MINUTE));
    let report = pool.host.apply(&scope).await;
    assert_eq!(condition(&report, &DRAINING).message(), "instance 0: cannot evict; saved: true");
    let _ = pool.host.apply_for(&scope, 10 * MINUTE).await;
    assert_eq!(pool.deleted(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_plan_shows_the_delete_and_cordons_nobody() {
    let pool = shrinking_with_a_hung_drain().await;
    let plan = pool.host.reconciler.plan(&pool.scope(), &pool.host.state().await).await.unwrap();
    assert_eq!(plan.resources().iter().filter(|it| matches!(it.action(), capz::Action::Delete)).count(), 1);
    assert!(pool.nodes.get().cordoned.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_victim_is_held_when_another_node_fails_during_its_drain() {
    let mut pool = Pool::of(3, spec()).await;
    (pool.nodes.get().drain_time, pool.replicas) = (2 * MINUTE, Replicas::Fixed(2));
    let _ = pool.pass().await;
    pool.nodes.get().unready.insert("2".into());
    let report = pool.run_for(10 * MINUTE).await;
    assert_eq!(condition(&report, &DRAINING).message(), "instance 0: held until enough other instances are ready");
    pool.nodes.get().unready.clear();
    pool.converge().await;
    assert_eq!(pool.names(), ["1", "2"]);
}

#[tokio::test(start_paused = true)]
async fn while_the_nodes_cannot_be_seen_the_pool_grows_and_loses_nobody() {
    let mut pool = Pool::of(2, spec().with_rolling_update(limits(2, 2))).await;
    (pool.nodes.get().is_unreachable, pool.release, pool.replicas) = (true, 1, Replicas::Fixed(3));
    let report = pool.run_for(30 * MINUTE).await;
    assert_eq!(pool.names(), ["0", "1", "2"]);
    assert!(condition(&report, &MODEL).message().contains("connection refused"));
    pool.nodes.get().is_unreachable = false;
    pool.converge().await;
    pool.assert_settled(3).await;
}

#[tokio::test(start_paused = true)]
async fn a_host_that_cannot_drain_is_held_until_it_chooses_to_do_without() {
    let mut pool = Pool::of(2, spec().with_bootstrap_extension()).await;
    pool.equip = |scope, _| scope;
    pool.release += 1;
    let report = pool.run_for(10 * MINUTE).await;
    assert!(
        report.is_stuck() && condition(&report, &MODEL).message().contains("neither a drain nor leave"),
        "{report}"
    );
    assert_eq!(pool.names(), ["0", "1"], "surging would cost money for nothing");

    // With no view of the nodes, it is the bootstrap extension that keeps a bad instance from counting.
    pool.equip = |scope, _| scope.with_drain(WithoutDraining);
    pool.may_skip_drain = true;
    pool.azure.queue_boots([Boot::fails("no join")]);
    pool.converge().await;
    assert_eq!((pool.deleted(), pool.fewest_ready), (["2", "0", "1"].map(String::from).to_vec(), 2));
}

#[tokio::test(start_paused = true)]
async fn a_pool_that_goes_with_its_cluster_waits_for_no_drain_and_needs_no_bootstrap_data() {
    let mut pool = shrinking_with_a_hung_drain().await;
    let _ = pool.pass().await;
    let _ = pool.host.destroy(&pool.scope().with_bootstrap_data(None).going_with_cluster()).await;
    assert_eq!(pool.host.writes(), ["DELETE virtualMachineScaleSets/workers"]);
    assert!(pool.azure.ids().iter().all(|id| !id.contains("workers")) && pool.host.state().await.is_empty());
}
