//! Which resources have been read directly since a listing began, and what the latest of those reads showed.

use std::{
    collections::HashMap,
    hash::BuildHasher,
    num::NonZeroUsize,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use capz_async::{Resource, ResourceId, Target};
use lru::LruCache;
use lz4_flex::{compress_prepend_size, decompress_size_prepended};
use tokio::time::Instant;

/// Each takes about 1 KB.
const BODIES: NonZeroUsize = NonZeroUsize::new(4096).unwrap();

/// A place in the order of reads and listings, which a clock may be too coarse to tell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Turn(u64);

pub(super) struct RecentReads {
    listing_age: Duration,
    log: Mutex<Log>,
    bodies: Mutex<LruCache<ResourceId, Body>>,
}

struct Body {
    target: Target,
    read_at: Instant,
    compressed: Box<[u8]>,
}

#[derive(Default)]
struct Log {
    last_turn: Turn,
    /// By the hash of the ID. A collision only costs a direct read.
    reads: HashMap<u64, (Turn, Instant)>,
    next_sweep: Option<Instant>,
}

impl RecentReads {
    pub(super) fn new(listing_age: Duration) -> Self {
        Self { listing_age, log: Mutex::default(), bodies: Mutex::new(LruCache::sparse(BODIES)) }
    }

    pub(super) fn next_turn(&self) -> Turn {
        let mut log = lock(&self.log);
        log.last_turn.0 += 1;
        log.last_turn
    }

    pub(super) fn note(&self, target: &Target, found: Option<&Resource>) {
        let (id, turn, now) = (target.id(), self.next_turn(), Instant::now());
        self.keep_body(target, found, now);
        let mut log = lock(&self.log);
        if log.next_sweep.is_none_or(|due| due <= now) {
            // Any listing that began before these has expired, even one that was slow to load.
            log.reads.retain(|_, (_, at)| (now - *at) / 2 <= self.listing_age);
            log.reads.shrink_to_fit();
            log.next_sweep = now.checked_add(self.listing_age);
        }
        let key = log.reads.hasher().hash_one(id);
        log.reads.insert(key, (turn, now));
    }

    fn keep_body(&self, target: &Target, found: Option<&Resource>, now: Instant) {
        // An answer of 200 can be something else, such as `{}` or an error.
        let found = found.filter(|found| found.id().as_ref() == Some(target.id()));
        let json = found.and_then(|found| serde_json::to_vec(found.json()).ok());
        let compressed = json.map(|json| compress_prepend_size(&json).as_slice().into());
        let mut bodies = lock(&self.bodies);
        while bodies.peek_lru().is_some_and(|(_, oldest)| now - oldest.read_at >= self.listing_age) {
            bodies.pop_lru();
        }
        match compressed {
            Some(compressed) => {
                bodies.put(target.id().clone(), Body { target: target.clone(), read_at: now, compressed })
            }
            None => bodies.pop(target.id()),
        };
    }

    /// What the last read of the resource showed, if that was of `target` and is no older than a listing may be.
    pub(super) fn body(&self, target: &Target) -> Option<Resource> {
        let mut bodies = lock(&self.bodies);
        let body = bodies.peek(target.id()).filter(|body| body.target == *target)?;
        if body.read_at.elapsed() >= self.listing_age {
            bodies.pop(target.id());
            return None;
        }
        serde_json::from_slice(&decompress_size_prepended(&body.compressed).ok()?).ok().map(Resource::new)
    }

    pub(super) fn has_since(&self, id: &ResourceId, turn: Turn) -> bool {
        let log = lock(&self.log);
        log.reads.get(&log.reads.hasher().hash_one(id)).is_some_and(|(read, _)| *read > turn)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const AGE: Duration = Duration::from_secs(60);

    fn group(name: &str) -> (Target, Resource) {
        let id = ResourceId::group("s", name).unwrap();
        (Target::new(&id, "2021-04-01"), Resource::new(json!({"id": id})))
    }

    #[test]
    fn a_later_answer_that_is_not_the_resource_leaves_no_body() {
        let ((target, body), reads) = (group("a"), RecentReads::new(AGE));
        for answer in [None, Some(json!({}).into()), Some(json!({"error": {}}).into()), Some(group("b").1)] {
            reads.note(&target, Some(&body));
            assert_eq!(reads.body(&target).as_ref(), Some(&body));
            reads.note(&target, answer.as_ref());
            assert_eq!(reads.body(&target), None);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn old_bodies_go_although_nobody_asks_for_them() {
        let reads = RecentReads::new(AGE);
        for (target, body) in ["a", "b", "c"].map(group) {
            reads.note(&target, Some(&body));
            assert_eq!(lock(&reads.bodies).len(), 1);
            tokio::time::advance(AGE).await;
        }
    }
}
