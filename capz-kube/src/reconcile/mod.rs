//! One pass over one object, of any kind.

mod attempt;
mod custody;
pub(crate) mod events;
mod policy;

use std::time::Duration;

use async_trait::async_trait;
use capz_async::{Reconciler, Report, Result, State, Timestamp};
use capz_conditions::{Condition, ConditionType, Conditions, Reason, Severity};
use kube::{
    api::ApiResource,
    runtime::events::{EventType, Recorder},
};
use serde_json::{Map, Value, json};

pub(crate) use self::policy::Adoption;
use self::{attempt::Attempt, custody::Custody};
use crate::{
    Admission, Controller, Kind, Object, Pass, Status, Watch,
    object::Part,
    status::{self, conditions_of, own_fields_of},
};

const PAUSED: &str = "cluster.x-k8s.io/paused";
/// `clusterctl move` sets it, and then takes the finalizers off the original and deletes it.
const MOVED_AWAY: &str = "clusterctl.cluster.x-k8s.io/delete-for-move";
const RETRY_PUBLISHING: Duration = Duration::from_secs(30);

/// The controller of a [`Kind`].
pub(crate) struct KindController<K> {
    pub(crate) kind: K,
    pub(crate) recorder: Recorder,
    pub(crate) adoption: Adoption,
}

#[async_trait]
impl<K: Kind> Controller for KindController<K> {
    fn resource(&self) -> ApiResource {
        self.kind.resource()
    }

    fn watches(&self) -> Vec<Watch> {
        self.kind.watches()
    }

    async fn reconcile(&self, object: &mut Object) -> Result<Option<Duration>> {
        let is_released = object.is_deleting() && !object.has_finalizer(self.kind.finalizer());
        if is_released || object.annotation(MOVED_AWAY).is_some() {
            return Ok(None);
        }
        match self.kind.admit(object).await? {
            Admission::Released if object.is_deleting() && object.annotation(PAUSED).is_none() => {
                object.remove_finalizer(self.kind.finalizer()).await.map(|()| None)
            }
            Admission::Ignored | Admission::Released if !object.has_finalizer(self.kind.finalizer()) => Ok(None),
            Admission::Ignored if object.is_deleting() => self.report_stranded(object).await.map(|()| None),
            Admission::Ignored | Admission::Released => self.deactivate(object).await.map(|()| None),
            Admission::Paused(why) => self.pause(object, &why).await,
            Admission::Active(_) if object.annotation(PAUSED).is_some() => {
                self.pause(object, &format!("it has the annotation {PAUSED}")).await
            }
            Admission::Active(context) => self.pass(object, &context).await,
        }
    }
}

impl<K: Kind> KindController<K> {
    async fn deactivate(&self, object: &mut Object) -> Result<()> {
        let removed: Map<_, _> =
            self.kind.annotations_while_active().iter().map(|&key| (key.into(), Value::Null)).collect();
        object.merge(Part::Metadata, |_| json!({"metadata": {"annotations": removed}})).await
    }

    /// The finalizer stays, since Azure may still hold the resources and only a person knows whose they are now.
    async fn report_stranded(&self, object: &mut Object) -> Result<()> {
        self.deactivate(object).await?;
        let message = format!(
            "this controller no longer manages it. To have its resources deleted, hand it back, as by removing the \
             annotation cluster.x-k8s.io/managed-by. To leave Azure as it is, remove the finalizer {}",
            self.kind.finalizer()
        );
        let stranded =
            Condition::unmet(ConditionType::READY, Reason::DELETION_FAILED, Severity::Error, Timestamp::now());
        let mut stored = object.json().data["status"].as_object().cloned().unwrap_or_default();
        let before = conditions_of(&object.json().data["status"]);
        let mut after = before.clone();
        after.set(stranded.with_message(message));
        stored.insert("conditions".to_owned(), json!(after.following(&before)));
        // Cluster API's older contract has this beside the condition.
        stored.entry("ready").and_modify(|ready| *ready = json!(false));
        object.replace_status(stored.into()).await
    }

    async fn pause(&self, object: &mut Object, why: &str) -> Result<Option<Duration>> {
        self.deactivate(object).await?;
        let mut stored = object.json().data["status"].as_object().cloned().unwrap_or_default();
        let before = conditions_of(&object.json().data["status"]);
        let mut after = before.clone();
        after.set(status::paused(Some(why), Timestamp::now()));
        stored.insert("conditions".to_owned(), json!(after.following(&before)));
        object.replace_status(stored.into()).await.map(|()| None)
    }

    async fn pass(&self, object: &mut Object, context: &K::Context) -> Result<Option<Duration>> {
        let policy = self.kind.policy(object, context);
        custody::take(&self.kind, object, &policy).await?;
        let before = Custody::of(object, &object.state(), self.adoption);
        let mut attempt = Attempt::make(&self.kind, object, context, &before, self.adoption).await;
        if object.has_outdated_reads() {
            return Ok(Some(Duration::ZERO));
        }
        if attempt.report.as_ref().is_some_and(Report::is_deferred) {
            return Ok(Some(attempt.requeue_after()));
        }

        let state = object.state();
        // Such a delete takes each resource only when it gets to it, and what it leaves is known not to be the object's.
        let takes_as_it_deletes = object.is_deleting() && policy.takes_over();
        if let (Some(_), Some(report), Ok(state)) = (&attempt.scope, &attempt.report, &state)
            && !takes_as_it_deletes
        {
            custody::note(object, report, state).await?;
        }
        let after = Custody::of(object, &state, self.adoption);
        if let Some(report) = attempt.report.as_ref().filter(|it| object.is_deleting() && it.is_done())
            && after == Custody::Missing
            && !takes_as_it_deletes
            && let Some(error) = custody::unaccounted(report)
        {
            (attempt.report, attempt.error) = (None, Some(error));
        }
        let is_finished = object.is_deleting()
            && !attempt.is_held
            && match (&before, &after) {
                (Custody::Copied(_), _) => true,
                (Custody::Nothing, Custody::Nothing) if attempt.never_reached_azure() => true,
                _ => attempt.report.as_ref().is_some_and(Report::is_done),
            };

        // The conditions tell of a State that cannot be read.
        let state = state.ok().filter(|_| !matches!(after, Custody::Copied(_))).unwrap_or_default();
        let delay = self.publish(object, context, &attempt, &state).await?;
        if !is_finished {
            return Ok(Some(delay));
        }
        if let Some(report) = &attempt.report {
            events::announce_leftovers(&self.recorder, object, report).await;
        }
        if let Custody::Copied(original) = &before {
            let note = format!("it was a copy, so the resources of {original} were not touched");
            events::record(&self.recorder, object, EventType::Warning, "LeftInAzure", note).await;
        }
        self.kind.after_delete(object, context).await?;
        object.remove_finalizer(self.kind.finalizer()).await.map(|()| None)
    }

    /// Writes the status, and says when to come back.
    async fn publish(
        &self,
        object: &mut Object,
        context: &K::Context,
        attempt: &Attempt<K::Scope>,
        state: &State,
    ) -> Result<Duration> {
        let now = attempt.reconciler.as_ref().map_or_else(Timestamp::now, Reconciler::now);
        let stored = object.json().data["status"].clone();
        let mut pass = Pass {
            scope: attempt.scope.as_ref(),
            report: attempt.report.as_ref(),
            reconciler: attempt.reconciler.as_ref(),
            error: attempt.error.as_ref(),
            state,
            conditions: attempt.conditions(object, self.adoption, now),
            fields: own_fields_of(&stored),
            requeue_after: attempt.requeue_after(),
        };
        let published = self.kind.after_pass(object, context, &mut pass).await;
        if object.has_outdated_reads() {
            return Ok(Duration::ZERO);
        }
        let mut delay = pass.requeue_after;
        if let Err(error) = published {
            pass.conditions.set(attempt::unmet(ConditionType::new("Published"), &error, object, now));
            delay = delay.min(attempt::retry_after(&error)).min(RETRY_PUBLISHING);
        }

        let before = conditions_of(&stored);
        let mut conditions = Conditions::summarise(pass.conditions.iter().cloned(), &[], now);
        conditions.set(status::paused(None, now));
        let status = Status {
            observed_generation: object.observed_generation(),
            // An unchanged object keeps its transition times, and so its status.
            conditions: conditions.following(&before),
            long_running_operation_states: state.long_running_operation_states(),
        };
        object.replace_status(status.with(pass.fields)).await?;
        if status.conditions != before {
            events::announce(&self.recorder, object, &before, &status.conditions, pass.report).await;
        }
        Ok(delay)
    }
}
