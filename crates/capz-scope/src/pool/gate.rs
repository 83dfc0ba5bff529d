//! What must hold before an instance, or a whole scale set, is deleted.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use async_trait::async_trait;
use capz_async::{Error, ErrorKind, Gate, Pending, Progress, ResourceId, Result, Survey};
use capz_services::compute::{Instance, Instances, OrchestrationMode};
use jiff::Timestamp;

use super::{Drain, DrainTimeout, memo::age};
use crate::validate::list;

const RECHECK: Duration = Duration::from_secs(10);

/// What a drain gate answered in this pass, for the conditions.
pub(super) type Verdict = Arc<OnceLock<Result<Progress<()>>>>;

/// A victim's way out.
#[derive(Debug)]
pub(super) struct Exit {
    pub(super) id: ResourceId,
    pub(super) verdict: Verdict,
    /// Before this pass, its drain was overdue or its delete had been refused.
    pub(super) is_stalled: bool,
}

pub(super) struct DrainGate {
    /// The host's drain, or the reason not to ask it now.
    pub(super) drain: Result<Arc<dyn Drain>, &'static str>,
    pub(super) instance: Instance,
    pub(super) chosen_at: Timestamp,
    pub(super) timeout: DrainTimeout,
    pub(super) verdict: Verdict,
}

impl DrainGate {
    async fn judge(&self, now: Timestamp) -> Result<Progress<()>> {
        let pending = match &self.drain {
            Err(reason) => return Ok(Progress::Pending(Pending::new(*reason, RECHECK))),
            Ok(drain) => match drain.drain(&self.instance).await? {
                Progress::Done(()) => return Ok(Progress::Done(())),
                Progress::Pending(pending) => pending,
            },
        };
        let waited = age(self.chosen_at, now);
        let reason = format!("draining since {:.0}: {pending}", self.chosen_at);
        match self.timeout {
            DrainTimeout::Delete(limit) if waited >= limit => Ok(Progress::Done(())),
            DrainTimeout::Report(limit) if waited >= limit => {
                Err(Error::new(ErrorKind::Other, format!("overdue, and still {reason}"))
                    .with_requeue_after(pending.requeue_after()))
            }
            DrainTimeout::Delete(limit) | DrainTimeout::Report(limit) => {
                Ok(Progress::Pending(Pending::new(reason, pending.requeue_after().min(limit - waited))))
            }
        }
    }
}

#[async_trait]
impl Gate for DrainGate {
    async fn permit(&self, survey: &Survey<'_>) -> Result<Progress<()>> {
        let verdict = self.judge(survey.now()).await;
        self.verdict.get_or_init(|| verdict.clone());
        verdict
    }
}

/// Deleting a Flexible scale set takes its VMs along, so it waits for those that others attached.
pub(super) struct NoAttachedVms(pub(super) Instances);

#[async_trait]
impl Gate for NoAttachedVms {
    async fn permit(&self, survey: &Survey<'_>) -> Result<Progress<()>> {
        // Azure's word counts, since the spec may ask for a change of mode that was refused.
        let scale_set = survey.get(self.0.scale_set().target()).await?;
        if scale_set.as_ref().map(OrchestrationMode::of) != Some(OrchestrationMode::Flexible) {
            return Ok(Progress::Done(()));
        }
        let (_, attached) = self.0.parse(&survey.list(&self.0.query()?).await?)?;
        if attached.is_empty() {
            return Ok(Progress::Done(()));
        }
        let names = list(attached.iter().map(|id| id.name()));
        Err(Error::new(ErrorKind::NotOwned, format!("it holds VMs that are not the pool's: detach or delete {names}")))
    }
}
