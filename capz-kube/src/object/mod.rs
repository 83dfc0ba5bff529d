//! The object under reconciliation.

mod cached;
mod lean;
mod related;
mod write;

use std::{
    fmt,
    sync::{Arc, OnceLock},
};

use capz_async::{Error, ErrorKind, Owner, Problem, Result, State};
use k8s_openapi::api::core::v1::ObjectReference;
use kube::{
    Api, Client, Resource,
    api::{ApiResource, DynamicObject, ObjectMeta},
    core::DynamicResourceScope,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub(crate) use self::{
    cached::{CachedReads, Caches},
    lean::{Lean, Metadata, Whole},
    write::Part,
};
use crate::{
    kube_error,
    manager::Ticket,
    read_state,
    sim_guard::SimGuard,
    status,
    watch::{Key, Reads},
};

/// The object of one pass, as the API server had it when the pass began.
///
/// It is untyped, so that one which does not parse fails alone, and not the watch of its kind. None of its writes is
/// sent if it would change nothing. Each fails with [`Conflict`](ErrorKind::Conflict) if somebody else has saved a
/// State since the pass began, or if the object has been replaced by another of its name.
pub struct Object {
    client: Client,
    api: Api<Whole>,
    resource: ApiResource,
    field_manager: String,
    reads: Reads,
    cached: CachedReads,
    /// Its place in a queue, if a manager runs its pass.
    ticket: Option<Ticket>,
    guard: Option<Arc<SimGuard>>,
    found: DynamicObject,
    /// As our last write left it.
    latest: DynamicObject,
    /// That of `latest`, once it has been read.
    state: OnceLock<Result<State>>,
    /// The last generation that the pass can speak for.
    generation: Option<i64>,
    /// Whether a write has found that somebody else changed it during the pass.
    has_met_edit: bool,
}

impl Object {
    /// Reads it from the API server: a cache can be behind our own last save, and an old State would forget an operation.
    pub(crate) async fn fetch(
        client: &Client,
        resource: &ApiResource,
        key: &Key,
        field_manager: &str,
        reads: Reads,
        cached: CachedReads,
        ticket: Ticket,
    ) -> Result<Option<Self>> {
        let api = api(client, resource, key.namespace());
        Ok(api.get_opt(key.name()).await.map_err(kube_error)?.map(|Lean(found)| Self {
            client: client.clone(),
            api,
            resource: resource.clone(),
            field_manager: field_manager.to_owned(),
            reads,
            cached,
            ticket: Some(ticket),
            guard: None,
            state: OnceLock::new(),
            generation: found.metadata.generation,
            has_met_edit: false,
            latest: found.clone(),
            found,
        }))
    }

    /// An object that the caller has read, outside any pass: to ask a [`Kind`](crate::Kind) for its scope, and plan that.
    pub fn outside_a_pass(client: &Client, resource: &ApiResource, found: DynamicObject) -> Self {
        Self {
            client: client.clone(),
            api: api(client, resource, found.metadata.namespace.as_deref().unwrap_or_default()),
            resource: resource.clone(),
            field_manager: env!("CARGO_PKG_NAME").to_owned(),
            reads: Reads::default(),
            cached: CachedReads::default(),
            ticket: None,
            state: OnceLock::new(),
            generation: found.metadata.generation,
            guard: None,
            has_met_edit: false,
            latest: found.clone(),
            found,
        }
    }

    /// Has `guard` look at it, and at all that its pass reads.
    pub(crate) fn guarded(self, guard: Option<Arc<SimGuard>>) -> Result<Self> {
        let guarded = Self { guard, ..self };
        guarded.check_read(&guarded.resource, [&guarded.found])?;
        Ok(guarded)
    }

    fn check_read<'a>(&self, resource: &ApiResource, read: impl IntoIterator<Item = &'a DynamicObject>) -> Result<()> {
        let Some(guard) = &self.guard else { return Ok(()) };
        read.into_iter().try_for_each(|object| guard.check(resource, &object.metadata))
    }

    /// Its name.
    pub fn name(&self) -> &str {
        self.metadata().name.as_deref().unwrap_or_default()
    }

    /// Its namespace.
    pub fn namespace(&self) -> &str {
        self.metadata().namespace.as_deref().unwrap_or_default()
    }

    /// Its metadata.
    pub fn metadata(&self) -> &ObjectMeta {
        &self.found.metadata
    }

    /// One of its annotations.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        annotation(self.metadata(), key)
    }

    /// One of its labels.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.metadata().labels.as_ref()?.get(key).map(String::as_str)
    }

    /// Whether it has a deletion timestamp.
    pub fn is_deleting(&self) -> bool {
        self.metadata().deletion_timestamp.is_some()
    }

    /// The whole of it, but for its `managedFields`.
    pub fn json(&self) -> &DynamicObject {
        &self.found
    }

    /// Its spec, or an [`InvalidSpec`](ErrorKind::InvalidSpec) error with the path of the fault.
    pub fn spec<T: DeserializeOwned>(&self) -> Result<T> {
        parse(&self.found.data["spec"], "spec")
    }

    /// Its State, as last saved.
    pub fn state(&self) -> Result<State> {
        self.state.get_or_init(|| read_state(&self.latest.metadata)).clone()
    }

    /// Whether it is ready, and nobody else has changed it since its last pass. The pass then only looks for drift, or for what
    /// a change of another object means.
    pub fn is_at_rest(&self) -> bool {
        let version = self.metadata().resource_version.as_deref().unwrap_or_default();
        self.ticket.as_ref().is_some_and(|ticket| ticket.is_at_rest(version)) && status::is_at_rest(&self.found)
    }

    /// Moves the pass out of its kind's [slots](crate::Manager::with_concurrency), and into those of the lane `name`.
    /// Name what it may have to wait for, such as an identity, and only that lane's objects will wait with it.
    ///
    /// Call it from [`admit`](crate::Kind::admit) and return its error, which says that the lane is full. The pass then
    /// begins again when there is room.
    pub async fn join_lane(&self, name: &str) -> Result<()> {
        let Some(ticket) = &self.ticket else { return Ok(()) };
        ticket.join(name).await
    }

    /// The owner whose ID is this object's [`owner_id`].
    pub fn owner(&self, cluster_name: &str) -> Owner {
        Owner::new(cluster_name, self.id())
    }

    /// The manager's client. What is read through it wakes nothing.
    pub fn client(&self) -> &Client {
        &self.client
    }

    pub(crate) fn id(&self) -> String {
        owner_id(&self.resource.kind, self.namespace(), self.name())
    }

    pub(crate) fn latest(&self) -> &DynamicObject {
        &self.latest
    }

    /// The `resourceVersion` that the pass's writes have made, unless that includes a change which the pass did not see.
    pub(crate) fn own_version(&self) -> Option<&str> {
        let [found, latest] = [&self.found, &self.latest].map(|it| it.metadata.resource_version.as_deref());
        latest.filter(|_| latest != found && !self.has_met_edit)
    }

    pub(crate) fn observed_generation(&self) -> Option<i64> {
        self.generation
    }

    pub(crate) fn has_finalizer(&self, name: &str) -> bool {
        self.metadata().finalizers.iter().flatten().any(|it| it == name)
    }

    pub(crate) fn reference(&self) -> ObjectReference {
        ObjectReference { resource_version: None, ..self.found.object_ref(&self.resource) }
    }

    /// Another program may have stored a status that `K` cannot read.
    pub(crate) fn without_status<K: DeserializeOwned>(&self) -> Result<K> {
        let mut whole = json!(self.found);
        whole.as_object_mut().and_then(|fields| fields.remove("status"));
        parse(&whole, "")
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Object").field(&self.id()).finish()
    }
}

/// The owner ID that an object has by default: `{kind}/{namespace}/{name}`.
///
/// Without the kind, a network and an AKS cluster of one name would own each other's resources.
pub fn owner_id(kind: &str, namespace: &str, name: &str) -> String {
    format!("{kind}/{namespace}/{name}")
}

pub(crate) fn annotation<'a>(metadata: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    metadata.annotations.as_ref()?.get(key).map(String::as_str)
}

pub(crate) fn api<K>(client: &Client, resource: &ApiResource, namespace: &str) -> Api<K>
where
    K: Resource<DynamicType = ApiResource, Scope = DynamicResourceScope>,
{
    match namespace {
        "" => Api::all_with(client.clone(), resource),
        namespace => Api::namespaced_with(client.clone(), namespace, resource),
    }
}

fn parse<T: DeserializeOwned>(value: &Value, root: &str) -> Result<T> {
    serde_path_to_error::deserialize(value).map_err(|cause| {
        let path = format!("{root}.{}", cause.path());
        Error::from_problems(ErrorKind::InvalidSpec, [Problem::new(path.trim_matches('.'), cause.inner().to_string())])
    })
}
