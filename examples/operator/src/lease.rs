//! Leader election through a Lease.
//!
//! It only spares Azure the reads of a second replica. Should two ever lead at once, the Store
//! still lets just one of them write.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use anyhow::{anyhow, ensure};
use k8s_openapi::{api::coordination::v1::Lease, apimachinery::pkg::apis::meta::v1::MicroTime, jiff::Timestamp};
use kube::{
    Api, Client,
    api::{ObjectMeta, PostParams},
};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use uuid::Uuid;

use crate::NAME;

/// How long a Lease must lie untouched before another replica takes it.
const LEASE_SECONDS: u16 = 15;
/// A leader that cannot renew stops well before that.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const PERIOD: Duration = Duration::from_secs(2);

pub(crate) struct Election {
    api: Api<Lease>,
    name: String,
    identity: String,
    is_in_touch: AtomicBool,
}

impl Election {
    /// Replicas with the same selector compete. The Lease is in the client's own namespace.
    pub(crate) fn new(client: Client, selector: Option<&str>) -> Self {
        let shard = selector.map(|selector| format!("-{}", Uuid::new_v5(&Uuid::nil(), selector.as_bytes()).simple()));
        Self {
            api: Api::default_namespaced(client),
            name: format!("{NAME}{}", shard.unwrap_or_default()),
            identity: format!("{}_{}", std::env::var("HOSTNAME").as_deref().unwrap_or(NAME), Uuid::new_v4()),
            is_in_touch: AtomicBool::new(false),
        }
    }

    /// Whether the last attempt to read the Lease succeeded.
    pub(crate) fn is_in_touch(&self) -> bool {
        self.is_in_touch.load(Ordering::Relaxed)
    }

    /// Waits until this replica leads.
    pub(crate) async fn win(&self) {
        metrics::gauge!("capz_operator_leader").set(0);
        // Expiry is judged by our own clock, since the holder's may differ.
        let (mut seen, mut seen_at) = (None, Instant::now());
        loop {
            let attempt = async {
                let lease = self.read().await?;
                if lease.metadata.resource_version != seen {
                    (seen, seen_at) = (lease.metadata.resource_version.clone(), Instant::now());
                }
                let is_free = holder(&lease).is_none_or(|holder| holder == self.identity)
                    || seen_at.elapsed().as_secs() >= u64::from(LEASE_SECONDS);
                if is_free { self.claim(lease).await.map(|()| true) } else { Ok(false) }
            };
            match timeout(RENEW_DEADLINE, attempt).await {
                Ok(Ok(true)) => break,
                Ok(Ok(false)) => {}
                Ok(Err(error)) => tracing::warn!(%error, "standing for the Lease failed"),
                Err(_) => self.is_in_touch.store(false, Ordering::Relaxed),
            }
            sleep(PERIOD).await;
        }
        metrics::gauge!("capz_operator_leader").set(1);
        tracing::info!(lease = self.name, identity = self.identity, "leading");
    }

    /// Renews the Lease, and returns only when it is lost.
    pub(crate) async fn hold(&self) -> anyhow::Error {
        let mut deadline = Instant::now() + RENEW_DEADLINE;
        loop {
            sleep(PERIOD).await;
            let began = Instant::now();
            let renew = async {
                let lease = self.read().await?;
                if holder(&lease) == Some(self.identity.as_str()) {
                    self.claim(lease).await.map(|()| true)
                } else {
                    Ok(false)
                }
            };
            match timeout_at(deadline, renew).await {
                Ok(Ok(true)) => deadline = began + RENEW_DEADLINE,
                Ok(Ok(false)) => return anyhow!("lost the Lease {}: it is no longer this replica's", self.name),
                Ok(Err(error)) if Instant::now() < deadline => tracing::warn!(%error, "renewing the Lease failed"),
                _ => return anyhow!("lost the Lease {}: it could not be renewed in time", self.name),
            }
        }
    }

    /// Frees the Lease, so that the next replica need not wait for it to expire.
    pub(crate) async fn resign(&self) -> anyhow::Result<()> {
        let resign = async {
            let mut lease = self.read().await?;
            ensure!(holder(&lease) == Some(self.identity.as_str()), "lost the Lease {}", self.name);
            lease.spec.get_or_insert_default().holder_identity = None;
            self.api.replace(&self.name, &PostParams::default(), &lease).await?;
            Ok(())
        };
        timeout(RENEW_DEADLINE, resign).await?
    }

    async fn read(&self) -> kube::Result<Lease> {
        let lease = self.api.get_opt(&self.name).await;
        self.is_in_touch.store(lease.is_ok(), Ordering::Relaxed);
        let metadata = ObjectMeta { name: Some(self.name.clone()), ..Default::default() };
        Ok(lease?.unwrap_or(Lease { metadata, spec: None }))
    }

    /// The write carries the `resourceVersion` that was read, so only one replica's succeeds.
    async fn claim(&self, mut lease: Lease) -> kube::Result<()> {
        let spec = lease.spec.get_or_insert_default();
        spec.holder_identity = Some(self.identity.clone());
        spec.lease_duration_seconds = Some(LEASE_SECONDS.into());
        spec.renew_time = Some(MicroTime(Timestamp::now()));
        match lease.metadata.resource_version {
            Some(_) => self.api.replace(&self.name, &PostParams::default(), &lease).await.map(drop),
            None => self.api.create(&PostParams::default(), &lease).await.map(drop),
        }
    }
}

fn holder(lease: &Lease) -> Option<&str> {
    lease.spec.as_ref()?.holder_identity.as_deref().filter(|holder| !holder.is_empty())
}
