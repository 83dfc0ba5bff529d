//! One controller: what fills its queue, and the passes that empty it.

use std::{panic::AssertUnwindSafe, pin::pin, sync::Arc, time::Duration};

use async_trait::async_trait;
use capz_async::{Error, ErrorKind, Result, Revision};
use futures::{FutureExt, StreamExt};
use kube::{api::ApiResource, runtime::events::EventType};
use tokio::{
    sync::watch::Receiver,
    task::JoinSet,
    time::{Instant, sleep_until, timeout},
};
use tracing::Instrument;

use super::{
    Settings, Shutdown,
    edits::{Change, Edits},
    queue::{Cause, End, Queue},
    ticket::{SharedQueue, Ticket},
};
use crate::{
    Object, Watch,
    object::{CachedReads, Caches},
    reconcile::events,
    status::{is_at_rest, is_observed},
    watch::{self, Key, News, Readers, SharedWatches},
};

const RETRY: Duration = Duration::from_secs(5);
/// A resync that comes before the watches' first lists is repeated after them, so it waits up to this long.
const FIRST_LISTS: Duration = Duration::from_secs(30);

/// A controller with no scope, finalizer or State, which runs beside the [kinds](crate::Kind) under the same Lease.
#[async_trait]
pub trait Controller: Send + Sync + 'static {
    /// The namespaced kind that it reconciles.
    fn resource(&self) -> ApiResource;

    /// The other kinds whose changes wake the objects that have [read](Object::get) them.
    fn watches(&self) -> Vec<Watch> {
        Vec::new()
    }

    /// One pass, which says when to come back if nothing changes. A change of the status is none.
    ///
    /// An error is logged and retried. One that needs somebody's help is an Event too.
    async fn reconcile(&self, object: &mut Object) -> Result<Option<Duration>>;
}

pub(super) struct Runner {
    controller: Box<dyn Controller>,
    resource: ApiResource,
    /// The controller itself writes these.
    own_annotations: Vec<String>,
    settings: Settings,
    readers: Readers,
    caches: Caches,
    queue: Arc<SharedQueue>,
}

impl Runner {
    pub(super) fn new(controller: Box<dyn Controller>, own_annotations: Vec<String>, settings: Settings) -> Self {
        let queue = SharedQueue::new(Queue::new(settings.concurrency.get().into(), settings.coalescing));
        Self {
            resource: controller.resource(),
            controller,
            own_annotations,
            settings,
            readers: Readers::default(),
            caches: Caches::default(),
            queue,
        }
    }

    pub(super) fn subscribe(&mut self, watches: &mut SharedWatches) {
        let mut caches = Vec::new();
        for watch in self.controller.watches() {
            let queue = Arc::clone(&self.queue);
            let cache = watches.add(watch.clone(), self.readers.clone(), move |key, news| {
                let cause = if news == News::Listed { Cause::Resync } else { Cause::Woken };
                queue.change(|queue| queue.wake(key, cause));
            });
            caches.extend(cache.map(|cache| (watch, cache)));
        }
        self.caches = caches.into();
    }

    /// Runs until `shutdown`, and then until the passes under way have ended. Dropping it drops them.
    pub(super) async fn run(self, mut unlisted: Receiver<usize>, mut shutdown: Shutdown) {
        let Settings { client, namespace, selector, .. } = &self.settings;
        let mut events = watch::whole_events(client, &self.resource, namespace.as_deref(), selector.clone());
        let mut listed = pin!(timeout(FIRST_LISTS, unlisted.wait_for(|count| *count == 0).map(drop)).fuse());
        let (mut edits, mut passes) = (Edits::new(self.own_annotations.clone()), JoinSet::new());
        let runner = Arc::new(self);
        while (&mut shutdown).now_or_never().is_none() {
            let changed = runner.queue.changed();
            while let Some((key, cause)) = runner.queue.quietly(Queue::begin) {
                let uid = edits.uid(&key);
                passes.spawn(Arc::clone(&runner).run_pass(key, uid, cause));
            }
            let next_due = runner.queue.quietly(|queue| queue.next_due());
            tokio::select! {
                () = &mut shutdown => break,
                () = changed => {}
                () = sleep_until(next_due.unwrap_or_else(Instant::now)), if next_due.is_some() => {}
                _ = &mut listed => runner.queue.change(Queue::allow_resyncs),
                Some(_) = passes.join_next() => {}
                Some(event) = events.next() => {
                    event.into_iter().flat_map(|event| edits.take(event)).for_each(|change| runner.take(change));
                }
            }
        }
        while passes.join_next().await.is_some() {}
    }

    fn take(&self, change: Change) {
        let (key, object, cause) = match change {
            Change::Gone(key) => {
                self.readers.forget(&key);
                return self.queue.change(|queue| queue.forget(&key));
            }
            Change::Found(key, object) if is_at_rest(&object) => (key, object, Cause::Resync),
            Change::Found(key, object) if is_observed(&object) => (key, object, Cause::Unfinished),
            Change::Found(key, object) | Change::Edited(key, object) => (key, object, Cause::Edited),
        };
        let revision = Revision::from_metadata(object.metadata.generation, object.metadata.deletion_timestamp.as_ref());
        self.queue.change(|queue| queue.put(&key, revision, cause));
    }

    async fn run_pass(self: Arc<Self>, key: Key, uid: Option<String>, cause: Cause) {
        let object = format!("{} {}/{}", self.resource.kind, key.namespace(), key.name());
        let span = tracing::info_span!("reconciling", %object, ?cause);
        // One object must not take the others down. A pass can be dropped at any await, so nothing is left half done.
        let pass = AssertUnwindSafe(self.pass(&key, uid, cause).instrument(span)).catch_unwind();
        let pass = pass.map(|it| it.unwrap_or_else(|_| Err(Error::new(ErrorKind::Other, "the pass panicked"))));
        // The client has no timeout for a request, so a dead connection would hold the object, and a shutdown, for ever.
        let limit = self.settings.pass_timeout;
        let overdue = |_| Err(Error::new(ErrorKind::Unavailable, format!("the pass was dropped after {limit:?}")));
        let end = timeout(limit, pass).await.unwrap_or_else(overdue).unwrap_or_else(|error| {
            if !self.queue.quietly(|queue| queue.is_turned_away(&key)) {
                tracing::warn!(%object, %error, "a pass failed");
            }
            End::Failed { again_after: error.requeue_after().unwrap_or(RETRY) }
        });
        self.queue.change(|queue| queue.end(&key, end));
    }

    async fn pass(&self, key: &Key, uid: Option<String>, cause: Cause) -> Result<End> {
        let ticket = Ticket { queue: Arc::clone(&self.queue), key: key.clone(), cause };
        let Settings { client, name, recorder, .. } = &self.settings;
        let (reads, cached) = (self.readers.begin(key), CachedReads::new(self.caches.clone()));
        let fetched = Object::fetch(client, &self.resource, key, name, reads, cached, ticket).await?;
        // A new object of the same name may not match the selector.
        let Some(object) = fetched.filter(|object| object.metadata().uid == uid) else {
            self.readers.forget(key);
            return Ok(End::Done { again_after: None, is_at_rest: false });
        };
        let mut object = object.guarded(self.settings.guard.clone())?;
        let result = self.controller.reconcile(&mut object).await;
        if let Some(error) = result.as_ref().err().filter(|error| !error.is_transient()) {
            events::record(recorder, &object, EventType::Warning, "Failed", error.to_string()).await;
        }
        let again_after = result?;
        self.queue.quietly(|queue| queue.set_own_version(key, object.own_version()));
        Ok(End::Done { again_after, is_at_rest: is_at_rest(object.latest()) })
    }
}
