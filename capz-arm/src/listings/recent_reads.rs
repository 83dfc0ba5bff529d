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

/// They take some 4 MB.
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
        match found.and_then(|found| serde_json::to_vec(found.json()).ok()) {
            Some(json) => {
                let compressed = compress_prepend_size(&json).as_slice().into();
                lock(&self.bodies).put(id.clone(), Body { target: target.clone(), read_at: now, compressed })
            }
            None => lock(&self.bodies).pop(id),
        };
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
