//! Works through the nodes in waves: read, decide, save the intent, send, fold in the answers.

use std::{collections::HashMap, time::Duration};

use futures::{StreamExt, future::join_all, stream};
use tracing::Instrument;

use super::{GraphPass, Slot, layout::Node, pruning::explain_quota};
use crate::{
    Gate, Outcome, Progress, ResourceId, Result, Survey, Target,
    poller::{Decision, Dependant, Holder, Neighbours, Order, Step, Task, queued_behind, retry},
    state::{Mark, Record, Verb},
};

/// Enough to hide latency, and few enough to leave a burst of quota to other scopes.
const CONCURRENT_READS: usize = 32;

pub(super) type Orders = Vec<(usize, Order)>;
pub(super) type Gates = HashMap<ResourceId, Box<dyn Gate>>;

impl GraphPass<'_> {
    /// Gives every node an outcome, unless a save fails, after which nothing more is sent.
    pub(super) async fn work(&mut self, nodes: &[Node<'_>], slots: &mut [Slot], gates: &Gates) -> Result<()> {
        let (mut is_rehearsed, mut obstacle) = (false, None);
        while let Some(mut orders) = self.next_wave(nodes, slots).await {
            if !orders.is_empty() && !std::mem::replace(&mut is_rehearsed, true) {
                obstacle = self.rehearse(nodes, slots).await;
            }
            if let Some(by) = &obstacle {
                for (index, _) in orders.drain(..) {
                    slots[index].outcome.get_or_insert_with(|| Outcome::Blocked { by: by.clone() });
                }
            }
            let orders = self.ask_gates(nodes, slots, gates, orders).await?;
            let orders = self.admit(nodes, slots, orders);
            self.send(nodes, slots, orders).await?;
        }
        explain_quota(nodes, slots);
        Ok(())
    }

    /// Looks into every node whose turn it is, and gives their orders. It is `None` once all have an outcome.
    pub(super) async fn next_wave(&mut self, nodes: &[Node<'_>], slots: &mut [Slot]) -> Option<Orders> {
        let is_due = |index: &usize| {
            slots[*index].outcome.is_none()
                && nodes[*index].waits_for.iter().all(|other| slots[*other].outcome.is_some())
        };
        let mut wave: Vec<_> = (0..nodes.len()).filter(is_due).collect();
        if wave.is_empty() {
            return None;
        }
        let mut room = None;
        wave.retain(|index| {
            slots[*index].outcome = self.held_up(nodes, slots, *index, &mut room);
            slots[*index].outcome.is_none()
        });

        let mut orders = Vec::new();
        for (index, step) in wave.iter().copied().zip(self.decide(nodes, slots, &wave).await) {
            orders.extend(self.take_in(step, &mut slots[index]).map(|order| (index, order)));
        }
        Some(orders)
    }

    /// The outcome of a node that is not worth looking into in this pass.
    fn held_up(&self, nodes: &[Node<'_>], slots: &[Slot], index: usize, room: &mut Option<usize>) -> Option<Outcome> {
        // A plan shows everything, whatever stands in the way.
        self.pass.stored.as_ref()?;
        let node = &nodes[index];
        let record = self.pass.state.record(node.id());
        let clears = |other: usize| match &slots[other].outcome {
            Some(Outcome::Failed(_)) if node.descriptor().tolerated_failures.contains(nodes[other].id()) => self
                .pass
                .state
                .record(nodes[other].id())
                .is_some_and(|record| record.existed && record.doubted_since.is_none()),
            outcome => outcome.as_ref().is_some_and(Outcome::is_done),
        };
        if let Some(blocker) = node.waits_for.iter().find(|other| !clears(**other)) {
            let in_progress = record.and_then(|record| record.in_progress(self.pass.reconciler.clock.now()));
            return in_progress.or_else(|| Some(Outcome::Blocked { by: nodes[*blocker].id().clone() }));
        }
        record.filter(|record| record.mark == Some(Mark::Queued))?;
        let room = *room.get_or_insert_with(|| self.pass.room());
        self.queued(nodes, slots, index, room)
    }

    fn decide<'p>(
        &'p self,
        nodes: &'p [Node<'p>],
        slots: &'p [Slot],
        wave: &[usize],
    ) -> impl Future<Output = Vec<Step>> + Send + 'p {
        let step = |index: usize| {
            let (observer, task) = (self.pass.observer(), self.task(nodes, slots, index));
            let span = tracing::info_span!("resource", id = %task.id());
            async move { observer.step(&task).await }.instrument(span)
        };
        let steps: Vec<_> = wave.iter().copied().map(step).collect();
        stream::iter(steps).buffered(CONCURRENT_READS).collect()
    }

    fn task<'p>(&self, nodes: &'p [Node<'p>], slots: &'p [Slot], index: usize) -> Task<'p> {
        let node = &nodes[index];
        let lacks_parent = match self.pass.is_plan() {
            true => super::plan::is_under_planned_create(nodes, slots, node),
            false => node.goes_with.is_some_and(|parent| matches!(slots[parent].outcome, Some(Outcome::Deleted))),
        };
        let holder = |other: &usize| {
            let (Node { member, .. }, Slot { outcome, notes, planned, .. }) = (&nodes[*other], &slots[*other]);
            let stays = matches!(outcome, Some(Outcome::Ready | Outcome::Unmanaged | Outcome::Retained { .. }));
            let goes_on_reading = member.goal.is_wanted() && member.descriptor.is_reader_of(node.id());
            (stays && !notes.is_unseen && (planned.is_none() || goes_on_reading)).then_some(Holder {
                descriptor: &member.descriptor,
                goal: member.goal,
                resource: notes.resource.as_ref(),
                stays_by_choice: matches!(outcome, Some(Outcome::Retained { is_by_choice: true, .. }))
                    || (!member.goal.is_wanted() && self.pass.reconciler.policies.of(member.descriptor.id()).retains()),
            })
        };
        let rewritten = |other: &usize| Some((nodes[*other].id(), slots[*other].planned_body.as_ref()?));
        let dependant = |other: &usize| {
            let Node { member, ancestors, .. } = &nodes[*other];
            Dependant { descriptor: &member.descriptor, goal: member.goal, parent: ancestors.last() }
        };
        let departed = |read: &Target| nodes.iter().find(|it| it.id() == read.id() && !it.is_wanted()).map(Node::id);
        let neighbours = Neighbours {
            departed: node.descriptor().reads.iter().filter_map(departed).collect(),
            ancestors: &node.ancestors,
            lacks_parent,
            planned_writes: self.planned_writes(nodes, slots, node),
            holders: node.relied_on_by.iter().filter_map(holder).collect(),
            rewritten: node.relied_on_by.iter().filter_map(rewritten).collect(),
            dependants: node.dependants.iter().map(dependant).collect(),
        };
        Task { neighbours, ..Task::new(node.descriptor(), node.member.goal) }
    }

    fn take_in(&mut self, mut step: Step, slot: &mut Slot) -> Option<Order> {
        self.pass.note(&mut step);
        let Step { mut notes, decision, .. } = step;
        if slot.has_sent && notes.changes.is_empty() {
            notes.changes = std::mem::take(&mut slot.notes.changes);
        }
        notes.superseded_failure = notes.superseded_failure.or(slot.notes.superseded_failure.take());
        slot.notes = notes;
        match decision {
            Decision::Send(order) if !slot.has_sent => return Some(order),
            Decision::Send(_) => slot.outcome = Some(retry::another_write()),
            Decision::Finish(outcome) => slot.outcome = Some(outcome),
        }
        None
    }

    async fn ask_gates(
        &mut self,
        nodes: &[Node<'_>],
        slots: &mut [Slot],
        gates: &Gates,
        mut orders: Orders,
    ) -> Result<Orders> {
        let deletes = orders.iter().filter(|(_, order)| order.intent.verb == Verb::Delete);
        let gated: Vec<_> = deletes.filter_map(|(index, _)| Some((*index, gates.get(nodes[*index].id())?))).collect();
        if gated.is_empty() {
            return Ok(orders);
        }
        // A gate can have effects, such as cordoning a node. A restart must find their reason, and a run that has lost
        // its lease must have none.
        self.pass.before_write().await?;
        self.pass.save_even_unchanged().await?;
        let survey = Survey(self.pass.observer());
        let asked: Vec<_> = gated.iter().map(|(_, gate)| gate.permit(&survey)).collect();
        for ((index, _), answer) in gated.iter().zip(join_all(asked).await) {
            slots[*index].outcome = match answer {
                Ok(Progress::Done(())) => None,
                Ok(Progress::Pending(pending)) => Some(Outcome::Pending(pending)),
                Err(error) => Some(retry::unrecorded(error.with_resource(nodes[*index].id()))),
            };
            slots[*index].is_gated = slots[*index].outcome.is_some();
        }
        orders.retain(|(index, _)| slots[*index].outcome.is_none());
        Ok(orders)
    }

    /// Records the intents of the orders that can go now. The rest are queued for the next wave.
    fn admit(&mut self, nodes: &[Node<'_>], slots: &[Slot], mut orders: Orders) -> Orders {
        let mut room = if orders.is_empty() { 0 } else { self.pass.room() };
        orders.retain(|(index, order)| {
            let descriptor = nodes[*index].descriptor();
            let goes = self.queued(nodes, slots, *index, room).is_none();
            if goes {
                room = room.saturating_sub(self.pass.intend(descriptor, order));
            } else {
                let stored = self.pass.state.record(descriptor.id()).cloned();
                let record = stored.unwrap_or_else(|| Record::new(descriptor.profile.clone()));
                self.pass.state.put(Record { mark: Some(Mark::Queued), ..record });
            }
            goes
        });
        orders
    }

    /// A lane is held by an operation of ours, or by one that a sibling's read has shown.
    fn queued(&self, nodes: &[Node<'_>], slots: &[Slot], index: usize, room: usize) -> Option<Outcome> {
        let (descriptor, goal) = (nodes[index].descriptor(), nodes[index].member.goal);
        self.pass.queued(descriptor, goal, room).or_else(|| {
            let holds = |(other, slot): &(&Node<'_>, &Slot)| {
                slot.notes.is_busy && goal.contends(descriptor, &other.descriptor().profile)
            };
            let (holder, slot) = nodes.iter().zip(slots).find(holds)?;
            Some(queued_behind(holder.id(), slot.outcome.as_ref(), Duration::from_secs(10)))
        })
    }

    async fn send(&mut self, nodes: &[Node<'_>], slots: &mut [Slot], orders: Orders) -> Result<()> {
        if orders.is_empty() {
            return Ok(());
        }
        let described: Vec<_> = (orders.iter())
            .map(|(index, order)| (nodes[*index].descriptor(), order, slots[*index].notes.changes.as_slice()))
            .collect();
        let outcomes = self.pass.send(&described).await?;
        for ((index, _), outcome) in orders.iter().zip(outcomes) {
            let slot = &mut slots[*index];
            (slot.has_sent, slot.notes.resource, slot.outcome) = (true, None, outcome);
        }
        Ok(())
    }
}
