//! How long a create takes, against the least that it could.
//!
//! The limit is the graph's critical path, with lanes, when each operation is seen at its first
//! permitted poll. The operations are timed without the engine: the recorded writes are sent again,
//! one at a time, to a fresh simulator, and polled at each `Retry-After` or else every second.

use std::{collections::HashMap, time::Duration};

use capz::{
    Client, MemoryStore, Plan, Polled, Report, ResourceId, Scope, Started, State, Target, Until, WriteMethod,
    WriteRequest,
    sim::{self, LoggedRequest, Simulator},
};
use tokio::time::{Instant, sleep};

#[derive(Debug)]
pub struct Pace {
    /// Until every resource of the graph is ready.
    pub taken: Duration,
    /// Until the scope is done too. AKS lists a pool's nodes only some time after the pool is ready.
    pub finished: Duration,
    pub limit: Duration,
    pub requests: usize,
}

impl Pace {
    pub fn ratio(&self) -> f64 {
        self.taken.div_duration_f64(self.limit)
    }
}

pub async fn of_creating(scope: &dyn Scope) -> Pace {
    let graph = sim::reconciler(&Simulator::new()).unwrap().plan(scope, &State::new()).await.unwrap();
    let (azure, start) = (Simulator::new(), Instant::now());
    let mut taken = None;
    let note = |report: &Report| {
        let ready = report.resources().iter().filter(|resource| resource.outcome().is_done());
        taken = taken.or((ready.count() == graph.resources().len()).then(|| start.elapsed()));
    };
    let (reconciler, until) = (sim::reconciler(&azure).unwrap(), Until::done(Duration::from_secs(3600)));
    reconciler.apply_until(scope, &mut MemoryStore::new(), until, note).await.into_result().unwrap();
    let (taken, finished) = (taken.unwrap(), start.elapsed());

    let eager = sim::client(&Simulator::new().without_throttling()).unwrap().build().unwrap();
    let mut durations = HashMap::new();
    for write in azure.writes().iter().filter(|write| write.status < Some(300)) {
        durations.insert(write.id.parse().unwrap(), time_alone(&eager, write).await);
    }
    Pace {
        taken,
        finished,
        limit: shortest_schedule(&graph, &durations, HashMap::new()),
        requests: azure.requests().len(),
    }
}

async fn time_alone(client: &dyn Client, write: &LoggedRequest) -> Duration {
    // Clear of whatever lock the last write left behind.
    sleep(Duration::from_secs(300)).await;
    let version = write.url.rsplit("api-version=").next().unwrap();
    let target = Target::new(write.id.parse::<ResourceId>().unwrap(), version);
    let start = Instant::now();
    let started = client.begin_create_or_update(&WriteRequest::new(target, WriteMethod::Put, write.body.clone())).await;
    let Started::Running { operation, mut retry_after, .. } = started.unwrap() else { return Duration::ZERO };
    loop {
        sleep(retry_after.unwrap_or(Duration::from_secs(1))).await;
        match client.poll(&operation).await.unwrap() {
            Polled::Running { retry_after: next, .. } => retry_after = next,
            Polled::Succeeded(_) => return start.elapsed(),
            other => panic!("{}: {other:?}", write.id),
        }
    }
}

/// Tries every order of the writes that share a vnet's lock. `ends` holds those already placed.
fn shortest_schedule(
    graph: &Plan,
    durations: &HashMap<ResourceId, Duration>,
    ends: HashMap<ResourceId, Duration>,
) -> Duration {
    let lane = |id: &ResourceId| id.parent().filter(|parent| parent.resource_type().ends_with("/virtualNetworks"));
    let mut due: Vec<_> = graph.resources().iter().collect();
    due.retain(|it| !ends.contains_key(it.id()) && it.after().iter().all(|upstream| ends.contains_key(upstream)));
    if let Some(free) = due.iter().find(|it| lane(it.id()).is_none()) {
        due = vec![free];
    }
    let schedules = due.iter().map(|next| {
        let shares_lane = |id: &ResourceId| lane(id).is_some() && lane(id) == lane(next.id());
        let before = ends.iter().filter(|(id, _)| next.after().contains(id) || shares_lane(id));
        let start = before.map(|(_, end)| *end).max().unwrap_or_default();
        let mut ends = ends.clone();
        ends.insert(next.id().clone(), start + durations.get(next.id()).copied().unwrap_or_default());
        shortest_schedule(graph, durations, ends)
    });
    schedules.min().or(ends.values().max().copied()).unwrap_or_default()
}
