//! One State, from its load to its last save.

use super::{
    decide::Step,
    observed::{Observed, Observer, Polls},
    reads::Reads,
    timing::elapsed,
};
use crate::{
    Error, ErrorKind, Outcome, Owner, Purpose, Reconciler, Result, State, Store,
    state::{Ending, Round},
};

pub(crate) struct Pass<'a> {
    pub(crate) reconciler: &'a Reconciler,
    pub(crate) owner: &'a Owner,
    pub(crate) purpose: Purpose,
    pub(crate) state: State,
    /// The subscription to bind the State to.
    pub(crate) subscription: Option<String>,
    /// The store and what it holds. A plan has none.
    pub(crate) stored: Option<(&'a mut dyn Store, State)>,
    pub(super) reads: Reads,
    pub(super) polls: Polls,
    cloud: String,
}

impl<'a> Pass<'a> {
    /// A pass that can neither save nor send.
    pub(crate) fn new(reconciler: &'a Reconciler, owner: &'a Owner, purpose: Purpose, state: State) -> Result<Self> {
        let cloud = reconciler.client().cloud_id();
        owner.validate()?;
        state.check_owner(owner, reconciler.policies.scope.rights().former_owners, &cloud)?;
        let (reads, polls) = (Reads::new(reconciler), Polls::default());
        Ok(Self { reconciler, owner, purpose, state, subscription: None, stored: None, reads, polls, cloud })
    }

    pub(crate) async fn open(
        reconciler: &'a Reconciler,
        owner: &'a Owner,
        purpose: Purpose,
        store: &'a mut dyn Store,
    ) -> Result<Self> {
        let state = store.load().await?;
        let mut pass = Self::new(reconciler, owner, purpose, state.clone())?;
        pass.stored = Some((store, state));
        pass.join_round();
        Ok(pass)
    }

    /// A plan goes by what Azure holds now, whatever was due or under way at the last save.
    pub(crate) fn forget_attempts(&mut self) {
        self.state.close_round();
        for record in self.state.0.resources.values_mut() {
            if record.running().is_some() {
                record.end_operation(Ending::Unknown, self.reconciler.clock.now());
            }
            if let Some(intent) = &mut record.intent {
                self.polls.attempted.insert(record.profile.id().clone(), std::mem::take(&mut intent.fingerprint));
            }
            record.failure = None;
        }
    }

    pub(crate) fn is_plan(&self) -> bool {
        self.stored.is_none()
    }

    pub(crate) fn observer(&self) -> Observer<'_> {
        let Self { reconciler, owner, purpose, state, reads, polls, .. } = self;
        let (policies, timing, now) = (&*reconciler.policies, &reconciler.timing, reconciler.clock.now());
        let (purpose, is_plan, is_held) = (*purpose, self.is_plan(), reconciler.allowed_deletes.is_some());
        let observed = Observed { owner, purpose, is_plan, is_held, policies, timing, state, polls, reads, now };
        Observer { reconciler, observed }
    }

    /// Takes in the records that a step has changed.
    pub(crate) fn note(&mut self, step: &mut Step) {
        // No outcome tells of a failure that a delete has put behind it.
        if let Some(error) = step.notes.superseded_failure.as_ref().filter(|_| !self.is_plan()) {
            self.reconciler.failures.note(self.owner, error.resource(), &[Outcome::Failed(error.clone())]);
        }
        step.records.drain(..).for_each(|record| self.state.put(record));
    }

    /// Marks from another purpose mean nothing, and old ones must not hide drift for ever.
    fn join_round(&mut self) {
        let now = self.reconciler.clock.now();
        let is_current = |round: &Round| {
            round.purpose == self.purpose
                && round.since <= now
                && elapsed(round.since, now) < self.reconciler.timing.resync
        };
        if !self.state.0.round.as_ref().is_some_and(is_current) {
            self.state.close_round();
            self.state.0.round = Some(Round { purpose: self.purpose, since: now, rehearsed: None });
        }
    }

    /// Only a save tells whether the store is still this run's.
    pub(crate) async fn save_even_unchanged(&mut self) -> Result<()> {
        if let Some((_, saved)) = &mut self.stored {
            *saved = State::new();
        }
        self.save().await
    }

    /// Lets the store object to a change of Azure.
    pub(crate) async fn before_write(&mut self) -> Result<()> {
        let Some((store, _)) = &mut self.stored else { return Ok(()) };
        store.before_write().await
    }

    /// Saves the State if it has changed.
    pub(crate) async fn save(&mut self) -> Result<()> {
        let Some((store, saved)) = &mut self.stored else { return Ok(()) };
        self.state.ration_messages();
        self.state.bind(self.owner, &self.cloud, self.subscription.as_deref());
        if self.state != *saved {
            store.save(&self.state).await.map_err(with_remedy)?;
            saved.clone_from(&self.state);
        }
        Ok(())
    }
}

fn with_remedy(error: Error) -> Error {
    match error.kind() {
        ErrorKind::Store => error.edit(|inner| {
            inner.message += ". Nothing is sent until the State can be saved: mend its store, and the work resumes";
        }),
        _ => error,
    }
}
