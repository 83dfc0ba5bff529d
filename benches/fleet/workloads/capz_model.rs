//! A model of CAPZ, and not CAPZ itself: our engine, driven in CAPZ's order and timing.
//!
//! Services run one at a time. Each resource gets 2 s to finish, a service with an unfinished one
//! ends the pass, and the next pass starts from the top 15 s later. Unlike CAPZ, the engine does not
//! poll before `Retry-After`, so a few operations that CAPZ would see within the 2 s take a pass more.

use std::{sync::Mutex, time::Duration};

use capz::{
    Graph, MemoryStore, Owner, Progress, ResourceSpec, Result, Scope, State, Survey, async_trait,
    sim::{self, Simulator},
};
use tokio::time::{Instant, sleep};

const SERVICES: [&str; 11] = [
    "resourceGroups",
    "virtualNetworks",
    "networkSecurityGroups",
    "routeTables",
    "publicIPAddresses",
    "natGateways",
    "subnets",
    "loadBalancers",
    "privateDnsZones",
    "virtualNetworkLinks",
    "A",
];

/// The virtual time and the requests that creating a cluster's network takes.
pub async fn create(scope: &dyn Scope) -> (Duration, usize) {
    let (azure, start) = (Simulator::new(), Instant::now());
    let (reconciler, mut store) = (sim::reconciler(&azure).unwrap(), MemoryStore::new());
    let thief = GraphThief { scope, graph: Mutex::default() };
    reconciler.plan(&thief, &State::new()).await.unwrap();
    let graph = thief.graph.into_inner().unwrap();
    let is_of =
        |spec: &dyn ResourceSpec, service| spec.describe().id().resource_type().rsplit('/').next() == Some(service);
    assert!(graph.specs().all(|spec| SERVICES.into_iter().any(|service| is_of(spec, service))));

    'passes: loop {
        for service in SERVICES {
            let mut is_done = true;
            for spec in graph.specs().filter(|spec| is_of(*spec, service)) {
                let deadline = Instant::now() + Duration::from_secs(2);
                while let Progress::Pending(_) =
                    reconciler.create_or_update_resource(spec, scope.owner(), &mut store).await.unwrap()
                {
                    if Instant::now() >= deadline {
                        is_done = false;
                        break;
                    }
                    sleep(Duration::from_secs(1)).await;
                }
            }
            if !is_done {
                sleep(Duration::from_secs(15)).await;
                continue 'passes;
            }
        }
        return (start.elapsed(), azure.requests().len());
    }
}

/// Keeps the graph that a scope builds.
struct GraphThief<'a> {
    scope: &'a dyn Scope,
    graph: Mutex<Graph>,
}

#[async_trait]
impl Scope for GraphThief<'_> {
    fn owner(&self) -> &Owner {
        self.scope.owner()
    }

    async fn graph(&self, survey: &Survey<'_>) -> Result<Graph> {
        let graph = self.scope.graph(survey).await?;
        *self.graph.lock().unwrap() = graph;
        Ok(Graph::new())
    }
}
