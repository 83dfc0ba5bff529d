//! A queue as its controller, its watches and its passes share it.

use std::sync::{Arc, Mutex};

use capz_async::{Error, ErrorKind, Result};
use tokio::{
    sync::{Notify, futures::Notified},
    time::timeout_at,
};

use super::queue::{Cause, Lane, Queue};
use crate::watch::{Key, lock};

pub(super) struct SharedQueue {
    queue: Mutex<Queue>,
    changed: Notify,
}

impl SharedQueue {
    pub(super) fn new(queue: Queue) -> Arc<Self> {
        Arc::new(Self { queue: Mutex::new(queue), changed: Notify::new() })
    }

    /// For what can neither free a slot nor make a pass due.
    pub(super) fn quietly<T>(&self, act: impl FnOnce(&mut Queue) -> T) -> T {
        act(&mut lock(&self.queue))
    }

    pub(super) fn change(&self, change: impl FnOnce(&mut Queue)) {
        self.quietly(change);
        self.changed.notify_waiters();
    }

    /// Ends at the first change after this call, even one that comes before it is polled.
    pub(super) fn changed(&self) -> Notified<'_> {
        self.changed.notified()
    }
}

/// One pass's place in its queue.
pub(crate) struct Ticket {
    pub(super) queue: Arc<SharedQueue>,
    pub(super) key: Key,
    pub(super) cause: Cause,
}

impl Ticket {
    /// Whether nobody else has edited the object, which has `version`, since a pass left it with nothing to do.
    pub(crate) fn is_at_rest(&self, version: &str) -> bool {
        self.cause.is_at_rest() || self.queue.quietly(|queue| queue.is_own_version(&self.key, version))
    }

    /// It waits only for a lane that is moving, since it holds one of its kind's slots meanwhile.
    pub(crate) async fn join(&self, lane: &str) -> Result<()> {
        let (lane, mut patience) = (Lane::named(lane), None);
        loop {
            let changed = self.queue.changed();
            let Err(until) = self.queue.quietly(|queue| queue.join(&self.key, lane)) else {
                self.queue.changed.notify_waiters();
                return Ok(());
            };
            if timeout_at(*patience.get_or_insert(until), changed).await.is_err() {
                return Err(Error::new(ErrorKind::Unavailable, "the pass begins again once its lane has room"));
            }
        }
    }
}
