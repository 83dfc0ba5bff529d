//! Subscription-wide listings that many scopes consult in place of their own reads.

use std::{collections::HashMap, sync::Arc, time::Duration};

use super::cache::Cache;
use crate::{Client, Clock, ErrorKind, Query, Resource, ResourceId, Target};

/// A listing for each of some ten types in a hundred subscriptions.
const CAPACITY: usize = 1024;

/// Bodies by lower-cased ID, kept as text, which takes a fraction of the memory of parsed JSON.
type Index = Arc<HashMap<Box<str>, Box<[u8]>>>;

pub(crate) struct SharedListings {
    max_age: Duration,
    indexes: Cache<Query, Index>,
}

impl SharedListings {
    pub(crate) fn new(max_age: Duration) -> Self {
        Self { max_age, indexes: Cache::new(CAPACITY) }
    }

    /// What the listing says of `target`. Lists can lag, so `None` does not mean absent.
    pub(crate) async fn look_up(&self, target: &Target, client: &dyn Client, clock: &dyn Clock) -> Option<Resource> {
        let query = listing_of(target)?;
        let load = async {
            match client.list(&query).await {
                Ok(resources) => Ok(index(&resources)),
                // Worth trying again, for the next scope at least.
                Err(error) if error.kind() == ErrorKind::Throttled => Err(error),
                // Without the right to list, everybody falls back to direct reads for a while.
                Err(error) => {
                    tracing::debug!(collection = query.collection(), %error, "cannot share a listing");
                    Ok(Index::default())
                }
            }
        };
        let index = self.indexes.get_or_load(&query, self.max_age, clock, load).await.ok()?;
        serde_json::from_slice(index.get(target.id().key())?).ok().map(Resource::new)
    }
}

fn listing_of(target: &Target) -> Option<Query> {
    let id = target.id();
    if !id.is_top_level() || id.group_name().is_none() || target.parameters().next().is_some() {
        return None;
    }
    let (subscription, version) = (ResourceId::subscription(id.subscription_id()).ok()?, target.api_version().clone());
    Some(match id.is_group() {
        true => Query::children(subscription, "resourcegroups", version),
        false => Query::resources(subscription, &id.resource_type(), version),
    })
}

fn index(resources: &[Resource]) -> Index {
    let entry = |resource: &Resource| {
        Some((resource.text("id")?.to_lowercase().into(), serde_json::to_vec(resource.json()).ok()?.into()))
    };
    Arc::new(resources.iter().filter_map(entry).collect())
}
