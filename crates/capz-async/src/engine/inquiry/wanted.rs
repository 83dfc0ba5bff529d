//! What a resource that should exist needs.

use serde_json::Value;

use super::{Flow, Inquiry, Order, Request};
use crate::{
    Context, Desired, Error, ErrorKind, Outcome, Ownership, Precondition, Problem, Resource, ResourceSpec, Result,
    WriteMethod, WriteRequest,
    engine::Freshness,
    error::redact::redact,
    merge::{Diff, History},
    scope::Management,
    state::{Claim, Ending, Intent, Mark, Verb},
};

const NOT_FOUND_YET: &str = "not found; waiting in case the read lags";
/// Once may be another writer undoing ours. Twice is a field that Azure does not keep.
const FUTILE_WRITES_TOLERATED: u32 = 1;

impl Inquiry<'_> {
    /// With no `spec` the resource is only observed.
    pub(super) async fn decide_wanted(&mut self, spec: Option<&dyn ResourceSpec>) -> Flow<Order> {
        let management = self.view.policy(self.node.id()).management;
        let spec = spec.filter(|_| management != Management::Observe && !self.record.profile.observe_only);
        self.await_operation()?;
        self.fingerprint = match spec {
            Some(spec) => self.desired(spec, &Context::default()).ok().map(|desired| self.fingerprint_of(&desired)),
            None => Some("observed".to_owned()),
        };
        self.honour_backoff()?;

        let mark = self.record.mark.take();
        let is_as_it_was = self.fingerprint.is_some()
            && self.record.converged == self.fingerprint
            && !(management == Management::Adopt && self.record.claim == Some(Claim::Foreign));
        if is_as_it_was && mark == Some(Mark::Settled) && !self.view.reads.has(self.node.descriptor().target()) {
            self.record.mark = mark;
            return Err(self.resting_outcome(spec));
        }
        if is_as_it_was && let Some(outcome) = self.confirm_by_hearsay(spec).await {
            return Err(outcome);
        }
        match self.read().await.map_err(|error| self.read_failed(error))? {
            Some(resource) => self.decide_present(spec, &resource).await,
            None => self.decide_absent(spec).await,
        }
    }

    /// A shared listing may be stale, so it can confirm that nothing needs doing and no more.
    async fn confirm_by_hearsay(&mut self, spec: Option<&dyn ResourceSpec>) -> Option<Outcome> {
        if self.record.intent.is_some() || self.record.failure.is_some() || self.record.doubted_since.is_some() {
            return None;
        }
        let said = self.view.reads.hearsay(self.node.descriptor()).await?;
        let before = self.record.clone();
        match self.decide_present(spec, &said).await {
            Err(outcome) if outcome.is_done() && self.record.claim == before.claim => {
                self.notes.resource = Some(said);
                Some(outcome)
            }
            _ => {
                (self.record, self.notes, self.vouched) = (before, Default::default(), Vec::new());
                None
            }
        }
    }

    async fn decide_absent(&mut self, spec: Option<&dyn ResourceSpec>) -> Flow<Order> {
        let descriptor = self.node.descriptor();
        if descriptor.profile.created_by.is_some() {
            return Err(Outcome::Ready);
        }
        self.report_failed_create(spec).await?;
        if self.record.existed || self.record.is_being_created() {
            let unanswered =
                self.record.intent.as_ref().filter(|intent| intent.ending.is_none() && !self.record.existed);
            let first_doubt = unanswered.map_or(self.now(), |intent| intent.at);
            let since = *self.record.doubted_since.get_or_insert(first_doubt);
            self.wait_out_lag(since, NOT_FOUND_YET)?;
            if descriptor.never_recreated && self.record.existed {
                self.record.intent = None;
                return Err(self.refuse(Error::new(ErrorKind::Vanished, "it no longer exists, and is never recreated")));
            }
        }
        let failure = self.record.failure.take();
        self.record.clear();
        self.record.failure = failure;

        let Some(spec) = spec else {
            return Err(self.refuse(Error::new(ErrorKind::NotOwned, "it does not exist, and is not ours to create")));
        };
        if descriptor.needs_own_parent {
            let is_ours = self.view.parent_is_ours(&self.record.profile, self.node.ancestors.last()).await;
            if !is_ours.map_err(|error| self.read_failed(error))? {
                let cause = "it does not exist, and its parent is not ours: create it, or allow creating it there";
                return Err(self.refuse(Error::new(ErrorKind::NotOwned, cause)));
            }
        }
        let desired = self.desired_now(spec, None).await?;
        let diff = Diff::new(self.node.id(), &desired, None, History::Unknown).map_err(|error| self.refuse(error))?;
        self.honour_backoff()?;
        self.order_write(spec, &desired, &diff, None).await
    }

    /// The intent stays, since the 404 may be lag and the failed resource ours to clean up.
    async fn report_failed_create(&mut self, spec: Option<&dyn ResourceSpec>) -> Flow<()> {
        let Some(intent) =
            self.record.intent.as_mut().filter(|it| it.verb == Verb::Create && it.ending == Some(Ending::Failed))
        else {
            return Ok(());
        };
        intent.ending = Some(Ending::Unknown);
        let intent = intent.clone();
        if let Some(spec) = spec {
            let desired = self.desired_now(spec, None).await?;
            self.restore_message(&intent, &desired);
        }
        match self.operation_error() {
            Some(error) => Err(self.fail(error)),
            None => Ok(()),
        }
    }

    async fn decide_present(&mut self, spec: Option<&dyn ResourceSpec>, resource: &Resource) -> Flow<Order> {
        let claim = self.judge(resource).await?;
        // It may be new even if we sent no create for it, as are the pools that come with a cluster.
        if claim == Claim::Ours && !self.record.existed {
            self.record.created_at = Some(self.now());
        }
        (self.record.claim, self.record.existed, self.record.doubted_since) = (Some(claim), true, None);
        let state = resource.provisioning_state();
        if state.is_running() {
            return Err(self.wait_for_state(&state));
        }
        let concluded = self.conclude_intent(resource);
        let failed_state = || Error::new(ErrorKind::ProvisioningFailed, format!("its provisioning state is {state}"));

        let Some(spec) = spec.filter(|_| claim == Claim::Ours) else {
            return Err(if state.is_failed() { self.refuse(failed_state()) } else { self.converge(None) });
        };
        let known = self.fingerprint.clone();
        let desired = self.desired_now(spec, Some(resource)).await?;
        let applied = self.record.applied.clone();
        let history = applied.as_ref().map_or(History::Unknown, History::Known);
        let diff =
            Diff::new(self.node.id(), &desired, Some(resource.json()), history).map_err(|error| self.refuse(error))?;
        self.notes.changes = diff.changes();
        if let Some(intent) = &concluded {
            self.restore_message(intent, &desired);
            self.await_withdrawn_entries(intent, &diff)?;
        }
        self.refuse_immutable(&diff)?;

        let is_unchanged = self.notes.changes.is_empty();
        if is_unchanged {
            self.record.applied = Some(diff.applied_as_it_stands());
        }
        if is_unchanged && !state.is_failed() {
            self.fingerprint = known;
            return Err(self.converge(Some(spec)));
        }
        // An attempt at an older spec says nothing about this one.
        match concluded.filter(|intent| Some(&intent.fingerprint) == self.fingerprint.as_ref()).map(|it| it.ending) {
            Some(Some(Ending::Failed)) => return Err(self.fail(self.operation_error().unwrap_or_else(failed_state))),
            Some(Some(_)) if state.is_failed() => return Err(self.fail(failed_state())),
            Some(Some(_)) => self.count_futile_write()?,
            _ => {}
        }
        if is_unchanged && !desired.rewritten_when_failed {
            return Err(self.refuse(self.operation_error().unwrap_or_else(failed_state)));
        }
        self.honour_backoff()?;
        self.order_write(spec, &desired, &diff, Some(resource)).await
    }

    /// Folds in what a finished or lost write applied.
    fn conclude_intent(&mut self, resource: &Resource) -> Option<Intent> {
        let intent = self.record.intent.take().filter(|intent| intent.verb != Verb::Delete)?;
        let applied = self.record.applied.get_or_insert_default();
        if intent.ending == Some(Ending::Succeeded) {
            applied.keys.clear();
        }
        applied.keys.extend(intent.applied.keys.iter().cloned());
        // No read shows whether a secret arrived, so when in doubt it is written again.
        let took_secrets = match intent.ending {
            _ if intent.verb == Verb::Create => true,
            Some(Ending::Failed) => resource.provisioning_state().is_failed(),
            // Only once, or a server that loses every operation would have it written for ever.
            Some(Ending::Unknown) => self.record.futile_writes > 0,
            ending => ending.is_some(),
        };
        if took_secrets {
            applied.revisions = intent.applied.revisions.clone();
        }
        Some(intent)
    }

    /// An entry that we have just added, and no longer want, would pass for a stranger's if it were
    /// forgotten before it showed.
    fn await_withdrawn_entries(&mut self, intent: &Intent, diff: &Diff<'_>) -> Flow<()> {
        if intent.ending == Some(Ending::Failed) || !diff.misses_any_of(&intent.applied.keys) {
            return Ok(());
        }
        let waited = self.wait_out_lag(intent.ended_at.unwrap_or(intent.at), "waiting for the last write to show");
        waited.inspect_err(|_| self.record.intent = Some(intent.clone()))
    }

    /// A message that may quote a secret is withheld until the same secrets are at hand to mask it.
    fn restore_message(&mut self, intent: &Intent, desired: &Desired) {
        if let Some(raw) = self.circumstances.raw_error
            && intent.secrets == desired.secrets_fingerprint(self.node.id())
        {
            self.record.operation_error = Some((&redact(raw.clone(), desired.secrets.iter().map(|(_, it)| it))).into());
        }
    }

    fn operation_error(&self) -> Option<Error> {
        self.record.operation_error.as_ref().map(|error| error.to_error())
    }

    fn refuse_immutable(&self, diff: &Diff<'_>) -> Flow<()> {
        let shown = |value: Option<&Value>| value.map_or("nothing".to_owned(), Value::to_string);
        let problem = |change: &crate::Change| {
            let cause = match change.is_secret() {
                true => "it cannot be changed in place".to_owned(),
                false => format!(
                    "it cannot be changed in place from {} to {}",
                    shown(change.before()),
                    shown(change.after())
                ),
            };
            Problem::new(change.path(), cause)
        };
        let problems: Vec<_> = diff.immutable_changes().iter().map(problem).collect();
        if problems.is_empty() {
            Ok(())
        } else {
            Err(self.refuse(Error::from_problems(ErrorKind::Immutable, problems)))
        }
    }

    fn count_futile_write(&mut self) -> Flow<()> {
        self.record.futile_writes = self.record.futile_writes.saturating_add(1);
        if self.record.futile_writes <= FUTILE_WRITES_TOLERATED {
            return Ok(());
        }
        let changes: Vec<_> = self.notes.changes.iter().map(ToString::to_string).collect();
        let cause = format!("Azure accepts the write and does not keep it: {}", changes.join("; "));
        Err(self.fail(Error::new(ErrorKind::Rejected, cause)))
    }

    fn converge(&mut self, spec: Option<&dyn ResourceSpec>) -> Outcome {
        let record = &mut self.record;
        (record.failure, record.operation_error, record.futile_writes) = (None, None, 0);
        (record.converged, record.mark) = (self.fingerprint.clone(), Some(Mark::Settled));
        self.resting_outcome(spec)
    }

    fn resting_outcome(&self, spec: Option<&dyn ResourceSpec>) -> Outcome {
        if spec.is_some() && self.record.claim == Some(Claim::Ours) { Outcome::Ready } else { Outcome::Unmanaged }
    }

    async fn order_write(
        &mut self,
        spec: &dyn ResourceSpec,
        desired: &Desired,
        diff: &Diff<'_>,
        existing: Option<&Resource>,
    ) -> Flow<Order> {
        self.notes.changes = diff.changes();
        let merged = diff.merged();
        let cx = self.context(existing).await.map_err(|error| self.read_failed(error))?;
        let write = spec.vet(&merged, &cx).and_then(|()| diff.write(merged)).map_err(|error| self.refuse(error))?;
        self.vouch(Some(Claim::Ours)).await?;
        // The create is conditional too: a lagging 404 must not let it overwrite anything.
        let (verb, precondition) = match existing {
            Some(existing) => (Verb::Update, existing.etag().map(|etag| Precondition::Unchanged(etag.to_owned()))),
            None => (Verb::Create, Some(Precondition::Absent)),
        };
        let intent = Intent {
            is_patch: write.method == WriteMethod::Patch,
            applied: write.applied,
            secrets: desired.secrets_fingerprint(self.node.id()),
            ..Intent::new(verb, self.now(), self.fingerprint.clone().unwrap_or_default())
        };
        let target = self.node.descriptor().target().without_parameters();
        let request = WriteRequest::new(target, write.method, write.body).with_precondition(precondition);
        let secrets = desired.secrets.iter().map(|(_, secret)| secret.clone()).collect();
        Ok(Order { request: Request::Write(request, secrets), intent })
    }

    /// Asks the spec with all that it declared. One that could not be fingerprinted blind is now.
    async fn desired_now(&mut self, spec: &dyn ResourceSpec, existing: Option<&Resource>) -> Flow<Desired> {
        let cx = self.context(existing).await.map_err(|error| self.read_failed(error))?;
        let desired = self.desired(spec, &cx).map_err(|error| self.refuse(error))?;
        if self.fingerprint.is_none() {
            self.fingerprint = Some(self.fingerprint_of(&desired));
        }
        Ok(desired)
    }

    async fn context<'r>(&self, existing: Option<&'r Resource>) -> Result<Context<'r>> {
        let mut cx = Context::new(existing);
        for target in &self.node.descriptor().reads {
            if let Some(resource) = self.view.reads.get(target).await? {
                cx = cx.with_upstream(target.id(), resource);
            }
        }
        for query in &self.node.descriptor().lists {
            match self.view.reads.list(query, Freshness::Cached).await {
                Ok(resources) => cx = cx.with_listing(query.clone(), resources),
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
        }
        Ok(cx)
    }

    fn desired(&self, spec: &dyn ResourceSpec, cx: &Context<'_>) -> Result<Desired> {
        let mut desired = spec.desired(cx)?;
        if self.record.profile.ownership == Ownership::Tagged
            && let Some(body) = desired.body.as_object_mut()
        {
            let tags = body.entry("tags").or_insert(Value::Null);
            let mut all = match tags.take() {
                Value::Object(all) => all,
                Value::Null => Default::default(),
                _ => return Err(Error::new(ErrorKind::InvalidSpec, "`tags` must be a JSON object")),
            };
            for (key, value) in self.view.owner_of(&self.record.profile).tags() {
                all.retain(|held, _| !held.eq_ignore_ascii_case(&key));
                all.insert(key, value.into());
            }
            *tags = all.into();
        }
        Ok(desired)
    }

    fn fingerprint_of(&self, desired: &Desired) -> String {
        desired.fingerprint(self.node.id())
    }
}
