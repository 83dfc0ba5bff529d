use std::{collections::BTreeSet, time::Duration};

use capz::sim::{self, ArmError, When};
use tokio::time::Instant;

use super::workloads::{cluster, fleet::Fleet, subscription};
use crate::support::Host;

#[tokio::test(start_paused = true)]
async fn s08_a_429_pauses_every_writer_of_its_subscription_and_nobody_else() {
    const PAUSE: Duration = Duration::from_secs(303);
    let fleet = Fleet::of(500);
    let (azure, began) = (&fleet.azure, fleet.azure.now());
    let reconciler = sim::reconciler(azure).unwrap();
    azure.inject(When::write().once(), ArmError::new(429, "SubscriptionRequestsThrottled").with_retry_after(PAUSE));

    let start = Instant::now();
    for (scope, store) in &fleet.members[..20] {
        let report = reconciler.apply(scope, &mut store.clone()).await;
        assert!(report.errors().count() == 0 && report.requeue_after() >= PAUSE, "{report:?}");
    }
    assert_eq!((start.elapsed(), azure.writes().len()), (Duration::ZERO, 1), "a pass waited, or retried");

    let mut elsewhere = Host { reconciler: reconciler.clone(), ..Host::on(azure) };
    elsewhere.converge(&cluster("other", &subscription(1))).await;
    assert!(start.elapsed() < Duration::from_secs(60));
    azure.clear_log();

    let _ = tokio::time::timeout_at(start + PAUSE + Duration::from_secs(60), fleet.converge(&reconciler)).await;
    let writes = azure.writes();
    assert!(writes.iter().all(|write| write.time >= began + PAUSE && write.status < Some(300)));
    let seconds: BTreeSet<_> = writes.iter().map(|write| write.time.as_second()).collect();
    let busiest = seconds.iter().map(|second| writes.iter().filter(|it| it.time.as_second() == *second).count()).max();
    assert!(
        writes.len() > 300 && seconds.len() > 40 && busiest < Some(100),
        "{} writes, {busiest:?} at once",
        writes.len()
    );
}
