//! A pass's reads from the caches of watches. A watch can lag, so they are checked before Azure is changed or a
//! Secret is put.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicBool, Ordering},
};

use capz_async::{Error, ErrorKind, Result};
use kube::api::{ApiResource, DynamicObject};

use super::{Object, Whole, api};
use crate::{
    Watch, kube_error,
    watch::{Cache, Topic, lock},
};

/// One controller's cached watches.
pub(crate) type Caches = Arc<[(Watch, Cache)]>;

#[derive(Default)]
pub(crate) struct CachedReads {
    caches: Caches,
    unconfirmed: Mutex<Vec<CachedRead>>,
    is_outdated: AtomicBool,
}

#[derive(Clone, PartialEq)]
struct CachedRead {
    /// Its place among the caches.
    kind: usize,
    namespace: String,
    name: String,
    /// Of what its watch follows. The rest, such as a Cluster's status, may change faster than a pass can end.
    digest: u64,
}

impl CachedReads {
    pub(crate) fn new(caches: Caches) -> Self {
        Self { caches, ..Self::default() }
    }
}

impl Object {
    pub(super) async fn read(
        &self,
        resource: &ApiResource,
        namespace: &str,
        name: &str,
    ) -> Result<Option<DynamicObject>> {
        let Some(kind) = self.cached.caches.iter().position(|(watch, _)| watch.resource() == resource) else {
            return self.read_live(resource, namespace, name).await;
        };
        let ((watch, cache), topic) = (&self.cached.caches[kind], Topic::named(resource, namespace, name));
        // A delete can end with no write to Azure, and cannot be taken back.
        if !self.is_deleting()
            && let Some(copy) = cache.get(topic)
        {
            let (namespace, name) = (namespace.to_owned(), name.to_owned());
            lock(&self.cached.unconfirmed).push(CachedRead { kind, namespace, name, digest: watch.digest(&copy) });
            return Ok(Some(copy));
        }
        let found = self.read_live(resource, namespace, name).await?;
        cache.correct(topic, found.as_ref());
        // What only a create needs, such as bootstrap data, is not worth keeping.
        found.iter().filter(|_| self.is_at_rest()).for_each(|found| cache.put(topic, found));
        Ok(found)
    }

    async fn read_live(&self, resource: &ApiResource, namespace: &str, name: &str) -> Result<Option<DynamicObject>> {
        let found = api::<Whole>(&self.client, resource, namespace).get_opt(name).await.map_err(kube_error)?;
        Ok(found.map(|found| found.0))
    }

    /// Fails unless the API server agrees with all that this pass has taken from a cache.
    pub(crate) async fn confirm_cached_reads(&self) -> Result<()> {
        let reads = lock(&self.cached.unconfirmed).clone();
        for CachedRead { kind, namespace, name, digest } in &reads {
            let (watch, cache) = &self.cached.caches[*kind];
            let found = self.read_live(watch.resource(), namespace, name).await?;
            if found.as_ref().is_none_or(|found| watch.digest(found) != *digest) {
                // Whatever its version: a new default in a CRD changes an object and leaves that alone.
                cache.correct(Topic::named(watch.resource(), namespace, name), None);
                self.cached.is_outdated.store(true, Ordering::Relaxed);
                let message = format!("{} {name} has changed since it was read", watch.resource().kind);
                return Err(Error::new(ErrorKind::Conflict, message));
            }
        }
        lock(&self.cached.unconfirmed).retain(|read| !reads.contains(read));
        Ok(())
    }

    /// Whether a cached read has turned out to be out of date, so that the pass should begin again.
    pub(crate) fn has_outdated_reads(&self) -> bool {
        self.cached.is_outdated.load(Ordering::Relaxed)
    }
}
