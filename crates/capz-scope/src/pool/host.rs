//! What only the host can know or do.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use async_trait::async_trait;
use capz_async::{Progress, ProvisioningState, Result};
use capz_services::{ProviderId, compute::Instance};

/// Tells which instances have a node that is ready. A set of provider IDs is one, for a host that
/// has already looked.
#[async_trait]
pub trait Readiness: Send + Sync {
    /// The ready ones among `instances`. It is asked once in each pass or plan, and must change nothing.
    ///
    /// If the nodes cannot be seen, return an error and not an empty set: outdated instances that
    /// are not ready are replaced at once. After an error the pool can grow, and loses no instance.
    async fn ready(&self, instances: &[Instance]) -> Result<BTreeSet<ProviderId>>;
}

/// Tells which instances should go first, as `cluster.x-k8s.io/delete-machine` does. A set of
/// provider IDs is one.
#[async_trait]
pub trait DeletionMarks: Send + Sync {
    /// The marked ones among `instances`. It is asked like [`Readiness::ready`].
    async fn marked(&self, instances: &[Instance]) -> Result<BTreeSet<ProviderId>>;
}

/// Empties an instance's node before the instance is deleted.
#[async_trait]
pub trait Drain: Send + Sync {
    /// Does a little of the work and returns. `Done` releases the instance, and `Pending` is "not yet".
    ///
    /// It is asked in each pass until the delete has been sent, so also after a restart and after
    /// it has said `Done`. The choice of instance is saved first, and is not taken back. An
    /// instance with no node is `Done`. An error never counts as drained, whatever the timeout.
    async fn drain(&self, instance: &Instance) -> Result<Progress<()>>;
}

/// What happens when a [`Drain`] is still pending so long after its instance was chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DrainTimeout {
    /// It is reported as a failure, and carries on. This is the default, at 15 minutes.
    Report(Duration),
    /// The instance is deleted all the same, as with Cluster API's `nodeDrainTimeout`.
    Delete(Duration),
}

impl Default for DrainTimeout {
    fn default() -> Self {
        Self::Report(Duration::from_secs(15 * 60))
    }
}

/// [`Readiness`] for a host that cannot see nodes, and the default: an instance is ready once it
/// has provisioned and its bootstrap extension, if it has one, has succeeded.
#[derive(Clone, Copy, Debug, Default)]
pub struct OnceProvisioned;

/// A [`Drain`] for a host that cannot drain: it releases every instance at once, with whatever runs there.
#[derive(Clone, Copy, Debug, Default)]
pub struct WithoutDraining;

#[async_trait]
impl Readiness for OnceProvisioned {
    async fn ready(&self, instances: &[Instance]) -> Result<BTreeSet<ProviderId>> {
        // One that is being updated may well serve. The planner neither relies on it nor takes it.
        let has_provisioned = |state: &ProvisioningState| !state.is_failed() && *state != ProvisioningState::CREATING;
        let ready = instances.iter().filter(|instance| match &instance.bootstrap {
            Some(bootstrap) => bootstrap.is_succeeded(),
            None => has_provisioned(&instance.state),
        });
        Ok(ready.map(|instance| instance.provider_id.clone()).collect())
    }
}

#[async_trait]
impl Drain for WithoutDraining {
    async fn drain(&self, _: &Instance) -> Result<Progress<()>> {
        Ok(Progress::Done(()))
    }
}

#[async_trait]
impl Readiness for BTreeSet<ProviderId> {
    async fn ready(&self, _: &[Instance]) -> Result<Self> {
        Ok(self.clone())
    }
}

#[async_trait]
impl DeletionMarks for BTreeSet<ProviderId> {
    async fn marked(&self, _: &[Instance]) -> Result<Self> {
        Ok(self.clone())
    }
}

/// One watcher of nodes usually serves many pools.
macro_rules! forward_host {
    ($($pointer:ty),*) => {$(
        #[async_trait]
        impl<H: Readiness + ?Sized> Readiness for $pointer {
            async fn ready(&self, instances: &[Instance]) -> Result<BTreeSet<ProviderId>> {
                (**self).ready(instances).await
            }
        }

        #[async_trait]
        impl<H: DeletionMarks + ?Sized> DeletionMarks for $pointer {
            async fn marked(&self, instances: &[Instance]) -> Result<BTreeSet<ProviderId>> {
                (**self).marked(instances).await
            }
        }

        #[async_trait]
        impl<H: Drain + ?Sized> Drain for $pointer {
            async fn drain(&self, instance: &Instance) -> Result<Progress<()>> {
                (**self).drain(instance).await
            }
        }
    )*};
}
forward_host!(Box<H>, Arc<H>);
