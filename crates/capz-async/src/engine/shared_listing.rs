//! Subscription-wide listings that many scopes consult in place of their own reads.

use std::{collections::HashMap, sync::Arc, time::Duration};

use super::cache::Cache;
use crate::{Client, Clock, ErrorKind, Query, Resource, ResourceId, Target};

/// A listing for each of some ten types in a hundred subscriptions.
const CAPACITY: usize = 1024;

/// Bodies by lower-cased ID, as compressed text: a fleet's worth of parsed JSON would take gigabytes.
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
            let mut index = HashMap::new();
            match client.list_each(&query, &mut |resource| index.extend(entry(&resource))).await {
                Ok(()) => Ok(Arc::new(index)),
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
        let json = lz4_flex::decompress_size_prepended(index.get(target.id().key())?).ok()?;
        serde_json::from_slice(&json).ok().map(Resource::new)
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

fn entry(resource: &Resource) -> Option<(Box<str>, Box<[u8]>)> {
    let body = lz4_flex::compress_prepend_size(&serde_json::to_vec(resource.json()).ok()?);
    // Copied, since shrinking the buffer in place would leave a hole beside every entry.
    Some((resource.text("id")?.to_lowercase().into(), body.as_slice().into()))
}
