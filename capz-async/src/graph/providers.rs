//! A new subscription refuses every create until it is registered for that resource's provider.

use futures::future::join_all;

use super::{GraphPass, Slot, layout::Node};
use crate::{Action, ErrorKind, Outcome, Result};

impl GraphPass<'_> {
    /// For each provider that the subscription is not registered for, the first planned create that needs it.
    pub(super) async fn unregistered(&mut self, nodes: &[Node<'_>], slots: &[Slot]) -> Vec<usize> {
        let Some(extras) = self.pass.reconciler.client().extras() else { return Vec::new() };
        let provider = |index: usize| (nodes[index].id().subscription_id(), nodes[index].id().namespace());
        let mut firsts: Vec<usize> = Vec::new();
        let needs_provider =
            |index: &usize| slots[*index].is_to_be_created(&nodes[*index]) && nodes[*index].id().is_in_subscription();
        for index in (0..nodes.len()).filter(needs_provider) {
            if firsts.iter().all(|first| provider(*first) != provider(index)) {
                firsts.push(index);
            }
        }
        let questions: Vec<_> = firsts.iter().map(|index| extras.needs_registration(nodes[*index].id())).collect();
        firsts.into_iter().zip(join_all(questions).await).filter_map(|(index, needs)| needs.then_some(index)).collect()
    }

    /// Fails only for want of the right, or if the store objects. After any other failure the create
    /// itself shows whether it is needed.
    pub(super) async fn register_providers(&mut self, nodes: &[Node<'_>], rehearsed: &[Slot]) -> Result<()> {
        let Some(extras) = self.pass.reconciler.client().extras() else { return Ok(()) };
        for index in self.unregistered(nodes, rehearsed).await {
            self.pass.before_write().await.map_err(|error| error.with_resource(nodes[index].id()))?;
            match extras.register(nodes[index].id()).await {
                Err(error) if error.kind() == ErrorKind::Forbidden => {
                    return Err(error.with_resource(nodes[index].id()));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

impl Slot {
    /// Whether pretending has created it, or would once a value that it reads is known.
    fn is_to_be_created(&self, node: &Node<'_>) -> bool {
        let awaits_value = matches!(self.outcome, Some(Outcome::Pending(_))) && self.notes.resource.is_none();
        matches!(self.planned, Some(Action::Create)) || (awaits_value && !node.descriptor().reads.is_empty())
    }
}
