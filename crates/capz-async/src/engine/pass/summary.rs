//! The end of a pass: outputs, tidying the State, and the report.

use std::{any::Any, sync::Arc};

use super::{Pass, Slot};
use crate::{
    Error, Outcome, Pending, Purpose, Report, ResourceReport, Scope,
    engine::{
        Reconciler, backoff,
        layout::{Node, Role},
        timing::{MOMENT, SHORT_WAIT, jittered},
    },
    scope::Management,
    state::Record,
};

impl Slot {
    fn is_done(&self) -> bool {
        self.outcome.as_ref().is_some_and(Outcome::is_done)
    }
}

impl Pass<'_> {
    /// Reads the promised bodies that the last pass of a round has skipped as settled.
    pub(super) async fn read_outputs(&mut self, nodes: &[Node<'_>], slots: &mut [Slot]) {
        if !slots.iter().all(Slot::is_done) {
            return;
        }
        for (node, slot) in nodes.iter().zip(slots) {
            if node.is_wanted() && node.descriptor().is_output && slot.notes.resource.is_none() {
                let read = self.reads.resource(node.descriptor()).await;
                let Some(record) = self.state.record_mut(node.id()) else { continue };
                slot.outcome = Some(match read {
                    Ok(None) if record.profile.created_by.is_some() => continue,
                    Ok(Some(resource)) => {
                        slot.notes.resource = Some(resource);
                        continue;
                    }
                    Ok(None) => Outcome::Pending(Pending::new("not found; reading it again", MOMENT)),
                    Err(error) => record.fail(error, record.converged.clone(), self.reconciler.clock.now()),
                });
                record.mark = None;
            }
        }
    }

    pub(super) fn tidy(&mut self, nodes: &[Node<'_>], slots: &[Slot], remarks: &[Outcome]) {
        let unwanted = || nodes.iter().zip(slots).filter(|(node, _)| !node.is_wanted());
        let unfinished: Vec<_> = unwanted().filter(|(_, slot)| !slot.is_done()).map(|(node, _)| node.id()).collect();
        if self.purpose == Purpose::Delete && unfinished.is_empty() && remarks.is_empty() {
            return self.state.clear();
        }
        for (orphan, slot) in unwanted().filter(|(node, _)| !matches!(node.member.role, Role::Dismissed)) {
            let is_spent = match slot.outcome {
                _ if self.reconciler.policies.of(orphan.id()).management == Management::Observe => false,
                // A container's listing may lag, and only this record says that the entry is gone.
                Some(Outcome::Deleted) => !unfinished.iter().any(|container| orphan.id().is_under(container)),
                // It is only held for now, and is deleted once it is free.
                Some(Outcome::Retained(_)) if !slot.notes.stays_by_choice => false,
                // One that stays may be what keeps another.
                _ => unfinished.is_empty(),
            };
            if is_spent {
                self.state.remove(orphan.id());
            }
        }
        for Node { member, .. } in nodes {
            let spent: Vec<_> = member.former_upstream.iter().filter(|id| self.state.record(id).is_none()).collect();
            if let Some(record) = self.state.record_mut(member.descriptor.id()) {
                record.profile.after.retain(|id| !spent.contains(&id));
            }
        }
        let is_pending = slots.iter().any(|slot| matches!(slot.outcome, Some(Outcome::Pending(_))));
        if self.purpose == Purpose::Apply && !is_pending {
            self.state.close_round();
        }
    }

    pub(super) fn report(
        &self,
        scope: &dyn Scope,
        nodes: &[Node<'_>],
        slots: Vec<Slot>,
        remarks: Vec<Outcome>,
        output: Option<Arc<dyn Any + Send + Sync>>,
    ) -> Report {
        let resources = nodes.iter().zip(slots).map(|(node, slot)| self.report_on(node, slot)).collect();
        let mut report = Report { resources, output, ..blank(self.reconciler, self.purpose, remarks) };
        // With no graph, what the State holds is still expected, and its operations still due.
        let unreached = || self.state.records().filter(|_| nodes.is_empty());
        let expected: Vec<_> = unreached().map(|record| record.profile.condition.clone()).collect();
        let polls: Vec<_> = unreached().filter_map(|record| record.in_progress(report.at)).collect();
        report.requeue_after = requeue_after(self.reconciler, scope, &report, &polls);
        report.conclude(scope, &expected);
        report
    }

    fn report_on(&self, node: &Node<'_>, Slot { outcome, notes, .. }: Slot) -> ResourceReport {
        let profile = &node.descriptor().profile;
        let record = self.state.record(node.id());
        let was_well = |record: &Record| record.existed && record.intent.is_none() && record.operation_error.is_none();
        let went_unread = match &outcome {
            None | Some(Outcome::Blocked(_)) => true,
            Some(Outcome::Pending(_)) => notes.read_error.is_some(),
            Some(_) => false,
        };
        ResourceReport {
            id: node.id().clone(),
            service: profile.service.clone(),
            condition: profile.condition.clone(),
            is_wanted: node.is_wanted(),
            is_unverified: node.is_wanted() && went_unread && record.is_some_and(was_well),
            has_existed: record.is_some_and(|record| record.existed),
            outcome: outcome
                .unwrap_or_else(|| Outcome::Pending(Pending::new("the State could not be saved", SHORT_WAIT))),
            changes: notes.changes,
            resource: notes.resource,
            superseded_failure: notes.superseded_failure,
        }
    }
}

/// The report of a pass that could not begin.
pub(super) fn of_unopened(reconciler: &Reconciler, scope: &dyn Scope, purpose: Purpose, error: Error) -> Report {
    let mut report = blank(reconciler, purpose, vec![backoff::unrecorded(error)]);
    report.requeue_after = requeue_after(reconciler, scope, &report, &[]);
    report.conclude(scope, &[]);
    report
}

fn blank(reconciler: &Reconciler, purpose: Purpose, remarks: Vec<Outcome>) -> Report {
    let (resources, conditions, requeue_after, output) = Default::default();
    Report { purpose, at: reconciler.clock.now(), resources, remarks, conditions, requeue_after, output }
}

fn requeue_after(
    reconciler: &Reconciler,
    scope: &dyn Scope,
    report: &Report,
    polls: &[Outcome],
) -> std::time::Duration {
    let soonest = report.outcomes().chain(polls).filter_map(Outcome::delay).min();
    soonest.unwrap_or_else(|| jittered(reconciler.timing.resync, (scope.owner().id(), report.at)))
}
