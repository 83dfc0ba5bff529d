//! Subscription-wide listings that many scopes consult in place of their own reads.

mod index;
mod recent_reads;
mod usage;

use std::{sync::Arc, time::Duration};

use capz_async::{ErrorKind, Query, Resource, ResourceId, Target};
use serde_json::json;

use self::{
    index::Index,
    recent_reads::{RecentReads, Turn},
    usage::Usage,
};
use crate::{cache::Cache, connection::Connection, paging};

/// A listing for each of some ten types in a hundred subscriptions.
const CAPACITY: usize = 1024;
const VM: &str = "Microsoft.Compute/virtualMachines";

pub(crate) struct SharedListings {
    max_age: Duration,
    /// Each with when its first page was asked for.
    indexes: Cache<Query, (Turn, Arc<Index>)>,
    recent_reads: RecentReads,
    usage: Usage,
}

impl SharedListings {
    pub(crate) fn new(max_age: Duration) -> Self {
        let (recent_reads, usage) = (RecentReads::new(max_age), Usage::new(max_age, CAPACITY));
        Self { max_age, indexes: Cache::new(CAPACITY), recent_reads, usage }
    }

    /// What the listings say of `target`. Lists can lag, so `None` does not mean absent.
    pub(crate) async fn look_up(&self, target: &Target, connection: &Connection) -> Option<Resource> {
        let (id, query) = (target.id(), listing_of(target)?);
        if let Some(read) = self.recent_reads.body(target) {
            return Some(read);
        }
        match target.parameters().collect::<Vec<_>>()[..] {
            [] => self.entry(&query, id, connection).await,
            // A subscription's VMs cannot be listed with `$expand`, and `statusOnly` leaves out their settings:
            // <https://learn.microsoft.com/rest/api/compute/virtual-machines/list-all>
            [("$expand", "instanceView")] if id.is_a(VM) => {
                let mut vm = self.entry(&query, id, connection).await?.json().clone();
                let status = self.entry(&query.with_parameter("statusOnly", "true"), id, connection).await?;
                let view = json!(status.get("properties.instanceView")?);
                vm.get_mut("properties")?.as_object_mut()?.insert("instanceView".to_owned(), view);
                Some(Resource::new(vm))
            }
            _ => None,
        }
    }

    /// Lets a direct read stand for the listing's entry. An older listing could undo what that read showed.
    pub(crate) fn supersede(&self, target: &Target, found: Option<&Resource>) {
        if target.id().is_top_level() {
            self.recent_reads.note(target, found);
        }
    }

    async fn entry(&self, query: &Query, id: &ResourceId, connection: &Connection) -> Option<Resource> {
        if !self.usage.count_look_up(query) {
            self.indexes.remove(query);
            return None;
        }
        let load = async {
            let (began, mut index) = (self.recent_reads.next_turn(), Index::default());
            match paging::list(connection, query, &mut |named, json| index.insert(&named, json)).await {
                Ok(()) => {
                    self.usage.note_length(query, index.len());
                    Ok((began, Arc::new(index)))
                }
                // Worth trying again, for the next scope at least.
                Err(error) if error.kind() == ErrorKind::Throttled => Err(error),
                // Without the right to list, everybody falls back to direct reads for a while.
                Err(error) => {
                    tracing::debug!(collection = query.collection(), %error, "cannot share a listing");
                    Ok((began, Arc::default()))
                }
            }
        };
        let (began, index) = self.indexes.get_or_load(query, self.max_age, load).await.ok()?;
        if self.recent_reads.has_since(id, began) { None } else { index.get(id) }
    }
}

fn listing_of(target: &Target) -> Option<Query> {
    let id = target.id();
    if !id.is_top_level() || id.group_name().is_none() {
        return None;
    }
    let (subscription, version) = (ResourceId::subscription(id.subscription_id()).ok()?, target.api_version().clone());
    Some(match id.is_a("Microsoft.Resources/resourceGroups") {
        true => Query::children(subscription, "resourcegroups", version),
        false => Query::resources(subscription, &id.resource_type(), version),
    })
}
