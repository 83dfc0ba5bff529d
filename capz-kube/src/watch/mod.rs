//! Waking an object when something that it has read changes.

mod cache;
mod readers;
mod shared;

use std::{
    cell::LazyCell,
    hash::{BuildHasher, Hash, RandomState},
    sync::{LazyLock, Mutex, MutexGuard, PoisonError},
};

use futures::{Stream, StreamExt, stream::BoxStream};
use kube::{
    Api, Client, Resource,
    api::{ApiResource, DynamicObject},
    runtime::{
        WatchStreamExt,
        watcher::{self, Event},
    },
};
use serde::de::DeserializeOwned;
use serde_json::json;

pub(crate) use self::{
    cache::Cache,
    readers::{Key, Readers, Reads, Topic},
    shared::{News, SharedWatches},
};
use crate::{
    kube_error,
    object::{Lean, Metadata, Whole, api},
};

/// How many objects of a list are held at once.
pub(crate) const PAGE_OBJECTS: u32 = 100;

/// Another kind whose changes matter.
///
/// When one of its objects appears, changes or goes, those get a pass whose last pass [read](crate::Object::get) it,
/// looked for it or listed its kind. Only a digest of each is kept, unless it is [`cached`](Self::cached). It is
/// watched in the manager's namespace if that has one, whatever its labels. A manager's controllers share one watch of
/// each kind.
#[derive(Clone, Debug)]
pub struct Watch {
    resource: ApiResource,
    pointers: Option<Vec<String>>,
    conditions: Vec<String>,
    is_cached: bool,
}

impl Watch {
    /// Any change counts. It asks for metadata only, which suits Secrets.
    pub fn metadata(resource: ApiResource) -> Self {
        Self { resource, pointers: None, conditions: Vec::new(), is_cached: false }
    }

    /// Only a change at one of these JSON pointers counts, such as `/spec` or `/status/ready`. Each waking costs reads
    /// of Azure, so prefer this for a kind whose status changes often.
    pub fn fields(resource: ApiResource, pointers: &[&str]) -> Self {
        Self { pointers: Some(pointers.iter().map(ToString::to_string).collect()), ..Self::metadata(resource) }
    }

    /// Beside the [`fields`](Self::fields), a new status or reason of one of these conditions counts.
    #[must_use]
    pub fn with_conditions(self, types: &[&str]) -> Self {
        Self { conditions: types.iter().map(ToString::to_string).collect(), ..self }
    }

    /// Keeps the kind's objects in memory, so that [`get`](crate::Object::get) and [`secret`](crate::Object::secret) need
    /// no request. A watch of [`metadata`](Self::metadata) keeps only those that a pass [at rest](crate::Object::is_at_rest)
    /// has read. The pass of an object that is being deleted uses no cache.
    ///
    /// A watch can lag. So before a pass changes Azure or [puts a Secret](crate::Object::put_secret), what it took from the
    /// cache is read from the API server. If that shows a change which counts for this watch, the pass begins again.
    #[must_use]
    pub fn cached(self) -> Self {
        Self { is_cached: true, ..self }
    }

    pub(crate) fn resource(&self) -> &ApiResource {
        &self.resource
    }

    /// It differs whenever a change counts.
    pub(crate) fn digest(&self, object: &DynamicObject) -> u64 {
        digest(Self::digests([self].into_iter(), object))
    }

    fn needs_body(&self) -> bool {
        self.pointers.is_some()
    }

    /// What each of `watches` makes of `object`. It differs whenever a change counts.
    fn digests<'a>(watches: impl Iterator<Item = &'a Self>, object: &DynamicObject) -> Box<[u64]> {
        let head = LazyCell::new(|| json!({"metadata": object.metadata}));
        let at = |pointer: &String| match pointer.split('/').nth(1) {
            None => Some(digest((&*head, &object.data))),
            Some("metadata") => head.pointer(pointer).map(digest),
            Some(_) => object.data.pointer(pointer).map(digest),
        };
        let of = |watch: &Self| {
            let Some(pointers) = &watch.pointers else { return digest(&object.metadata.resource_version) };
            let conditions = object.data["status"]["conditions"].as_array().into_iter().flatten();
            let conditions = conditions.filter(|it| watch.conditions.iter().any(|kind| it["type"] == *kind));
            let conditions: Vec<_> = conditions.map(|it| [&it["type"], &it["status"], &it["reason"]]).collect();
            digest((&object.metadata.uid, Vec::from_iter(pointers.iter().map(at)), conditions))
        };
        watches.map(of).collect()
    }
}

/// The events of a watch, with `None` for each failure.
type Events = BoxStream<'static, Option<Event<DynamicObject>>>;

pub(crate) fn whole_events(
    client: &Client,
    resource: &ApiResource,
    namespace: Option<&str>,
    selector: Option<String>,
) -> Events {
    let config = watcher::Config { label_selector: selector, ..Default::default() };
    unwrapped(events(api::<Whole>(client, resource, namespace.unwrap_or_default()), resource, config))
}

fn metadata_events(client: &Client, resource: &ApiResource, namespace: Option<&str>) -> Events {
    unwrapped(events(api::<Metadata>(client, resource, namespace.unwrap_or_default()), resource, Default::default()))
}

fn unwrapped<const IS_METADATA_ONLY: bool>(
    events: impl Stream<Item = Option<Event<Lean<IS_METADATA_ONLY>>>> + Send + 'static,
) -> Events {
    let unwrap = |event| match event {
        Event::Apply(Lean(object)) => Event::Apply(object),
        Event::Delete(Lean(object)) => Event::Delete(object),
        Event::InitApply(Lean(object)) => Event::InitApply(object),
        Event::Init => Event::Init,
        Event::InitDone => Event::InitDone,
    };
    events.map(move |event| event.map(unwrap)).boxed()
}

/// A watch that starts again after a failure. That is `None`, and is logged once for as long as it lasts.
pub(crate) fn events<K>(
    api: Api<K>,
    resource: &ApiResource,
    config: watcher::Config,
) -> impl Stream<Item = Option<Event<K>>> + Send + use<K>
where
    K: Resource + Clone + DeserializeOwned + std::fmt::Debug + Send + 'static,
{
    let (resource, mut logged) = (resource.clone(), None);
    watcher::watcher(api, config.page_size(PAGE_OBJECTS)).default_backoff().map(move |event| match event {
        // It comes before each attempt, so it is no sign of recovery.
        Ok(Event::Init) => Some(Event::Init),
        Ok(event) => {
            logged = None;
            Some(event)
        }
        Err(error) => {
            let error = describe(error, &resource);
            if logged.as_ref() != Some(&error) {
                tracing::warn!(kind = resource.kind, error, "a watch failed, and is retried");
            }
            logged = Some(error);
            None
        }
    })
}

fn describe(error: watcher::Error, resource: &ApiResource) -> String {
    use watcher::Error::{InitialListFailed, NoResourceVersion, WatchError, WatchFailed, WatchStartFailed};
    let cause = match error {
        InitialListFailed(cause) | WatchStartFailed(cause) | WatchFailed(cause) => cause,
        WatchError(status) => kube::Error::Api(status),
        NoResourceVersion => return error.to_string(),
    };
    match cause {
        kube::Error::Api(status) if status.code == 404 => {
            // The group of a custom resource has a dot.
            let remedy = if resource.group.contains('.') { "install its CRD" } else { "check the server's address" };
            format!("the API server has no {} in {}: {remedy}", resource.kind, resource.api_version)
        }
        // kube's own text would quote what a credential plugin has printed.
        cause => kube_error(cause).message().to_owned(),
    }
}

/// A hash that holds for as long as the process lasts, and whose collisions cannot be planned.
pub(crate) fn digest(value: impl Hash) -> u64 {
    static KEYS: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    KEYS.hash_one(value)
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Secret;

    use super::*;

    #[test]
    fn a_failed_watch_does_not_quote_a_credential_plugin() {
        let printed = kube::Error::Auth(kube::client::AuthError::AuthExec("hush".into()));
        let text = describe(watcher::Error::InitialListFailed(printed), &ApiResource::erase::<Secret>(&()));
        assert!(text.contains("credential plugin") && !text.contains("hush"), "{text}");
    }

    #[test]
    fn a_kind_of_kubernetes_itself_is_not_said_to_lack_a_crd() {
        let missing = kube::Error::Api(kube::core::Status::failure("gone", "NotFound").with_code(404).boxed());
        let text = describe(watcher::Error::InitialListFailed(missing), &ApiResource::erase::<Secret>(&()));
        assert!(text.contains("no Secret") && !text.contains("CRD"), "{text}");
    }
}
