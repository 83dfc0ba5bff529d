use std::collections::HashMap;

use crate::ResourceId;

/// The host's explicit choices about what may be touched.
///
/// By default only what is ours is written or deleted, and anything else is used as it is. Set a
/// policy with [`Reconciler::with_policy`](crate::Reconciler::with_policy) or
/// [`with_policy_for`](crate::Reconciler::with_policy_for).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Policy {
    pub(crate) management: Management,
    pub(crate) deletion: Deletion,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Management {
    #[default]
    Own,
    Adopt,
    Observe,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Deletion {
    #[default]
    Delete,
    DeleteGroupContents,
    Retain,
}

impl Policy {
    /// The default policy.
    pub fn new() -> Self {
        Self::default()
    }

    /// On apply, takes over what exists and has no owner ID. What carries another's is refused.
    #[must_use]
    pub fn adopt(self) -> Self {
        Self { management: Management::Adopt, ..self }
    }

    /// Writes and deletes nothing. What is missing is an error.
    #[must_use]
    pub fn observe_only(self) -> Self {
        Self { management: Management::Observe, ..self }
    }

    /// Lets go of resources instead of deleting or pruning them. This also finishes a delete
    /// that is blocked because Azure refuses access.
    #[must_use]
    pub fn retain_on_delete(self) -> Self {
        Self { deletion: Deletion::Retain, ..self }
    }

    /// Deletes a resource group of ours even if it holds other people's resources, and them with it.
    #[must_use]
    pub fn delete_group_contents(self) -> Self {
        Self { deletion: Deletion::DeleteGroupContents, ..self }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Policies {
    pub(crate) scope: Policy,
    pub(crate) resources: HashMap<ResourceId, Policy>,
}

impl Policies {
    /// A child follows its parent resource, but nothing follows its group.
    pub(crate) fn of(&self, id: &ResourceId) -> &Policy {
        if self.resources.is_empty() {
            return &self.scope;
        }
        let parents = id.ancestors().take_while(|parent| !parent.is_group());
        std::iter::once(id.clone()).chain(parents).find_map(|id| self.resources.get(&id)).unwrap_or(&self.scope)
    }
}
