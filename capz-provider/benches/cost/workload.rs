//! Default clusters with their machines.

use std::time::{Duration, Instant};

use base64::{Engine, prelude::BASE64_STANDARD};
use futures::{StreamExt, stream};
use serde_json::{Value, json};

use crate::support::*;

/// Only a run that has failed waits this long.
const GIVE_UP: Duration = Duration::from_mins(30);
/// How many clusters are worked on at once.
const AT_ONCE: usize = 32;
/// Without one, CAPZ's webhook would spend its time making an RSA key for each machine.
const SSH_KEY: &str = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB";

pub(crate) struct Cluster {
    pub(crate) object: Value,
    /// The first is the control plane.
    pub(crate) machines: Vec<Value>,
}

impl Cluster {
    pub(crate) fn new(name: &str, subscription: &str, machines: usize) -> Self {
        let machine = |index| {
            let machine = if index == 0 { control_plane_machine } else { azure_machine };
            with(machine(name, &format!("{name}-{index}")), "spec.sshPublicKey", BASE64_STANDARD.encode(SSH_KEY))
        };
        let object = with(azure_cluster(name), "spec.subscriptionID", subscription);
        Self { object, machines: (0..machines).map(machine).collect() }
    }

    /// Creates what a user would. The real Cluster API does the rest.
    pub(crate) async fn create(&self, namespace: &Namespace) {
        for machine in &self.machines {
            namespace.put_bootstrap_data(machine).await;
        }
        for object in [&self.object].into_iter().chain(&self.machines) {
            namespace.put(object).await;
            namespace.put(&owner_of(object)).await;
        }
    }

    /// Plays Cluster API until the network and the machines are ready.
    pub(crate) async fn provision(&self, namespace: &Namespace) {
        namespace.create_owned(&self.object).await;
        for machine in &self.machines {
            namespace.create_owned(machine).await;
        }
        for object in [&self.object].into_iter().chain(&self.machines) {
            wait_for(namespace, object, is_ready).await;
            let (owner, status) = (owner_of(object), json!({"initialization": {"infrastructureProvisioned": true}}));
            namespace.patch_status(&owner, status).await;
        }
    }
}

pub(crate) fn subscription(index: usize) -> String {
    format!("00000000-0000-0000-0000-{:012}", index + 1)
}

pub(crate) async fn for_each(clusters: &[Cluster], work: impl AsyncFn(&Cluster)) {
    stream::iter(clusters).for_each_concurrent(AT_ONCE, |cluster| work(cluster)).await;
}

pub(crate) async fn wait_for(namespace: &Namespace, object: &Value, holds: impl Fn(&Value) -> bool) {
    let what = format!("{} {}", object["kind"], name_of(object));
    time_until(&what, async || holds(&namespace.get(object).await)).await;
}

/// Unlike the tests' waits, it keeps an even pace and outlasts a resync.
pub(crate) async fn time_until(what: &str, holds: impl AsyncFn() -> bool) -> Duration {
    let began = Instant::now();
    while !holds().await {
        assert!(began.elapsed() < GIVE_UP, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
    began.elapsed()
}
