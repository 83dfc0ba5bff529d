//! Acting as an AzureClusterIdentity. The provider has no identity of its own to fall back on.

mod credential;
mod finalizer;
mod lazy_client;
mod namespaces;
mod stale_holds;

use std::{
    collections::HashSet,
    fmt,
    num::NonZeroUsize,
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use capz::{ErrorKind, Reconciler, Result, Secret, arm::ArmClient};
use capz_kube::{Object, TokenSource};
use kube::{
    ResourceExt,
    api::{ApiResource, DynamicObject, ListParams, ObjectMeta},
};
use lru::LruCache;
use serde_json::Value;

use self::{
    credential::{Fingerprint, Place, SignIn},
    lazy_client::LazyClient,
};
pub(crate) use self::{
    finalizer::{Hold, IDENTITY_ANNOTATION},
    stale_holds::StaleHolds,
};
use crate::{
    api::{AzureClusterIdentity, AzureClusterIdentitySpec},
    azure::{Azure, Connection},
    blocked::{Blocked, Cause, OrBlocked},
    cluster_api::is_name,
};

const KIND: &str = "AzureClusterIdentity";
/// An identity that drops out signs in again when it is next used.
const MAX_CLIENTS: NonZeroUsize = NonZeroUsize::new(512).unwrap();
/// With fewer objects than this, listing a subscription would take more requests than reading their resources.
const FLEET_SIZE: usize = 16;

pub(crate) fn resource() -> ApiResource {
    ApiResource::erase::<AzureClusterIdentity>(&())
}

/// Names an AzureClusterIdentity. It displays as `namespace/name`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct IdentityName {
    namespace: String,
    name: String,
}

impl IdentityName {
    /// What the `identityRef` of `spec` names. It is read by itself, so that an invalid spec can still be deleted.
    pub(crate) fn in_spec(spec: &Value, namespace: &str) -> OrBlocked<Self> {
        let field = |key| spec["identityRef"][key].as_str().filter(|text| !text.is_empty());
        let Some(name) = field("name") else {
            let message = format!("spec.identityRef: name an {KIND}; the provider has no identity of its own");
            return Err(Blocked::new(Cause::IdentityNotSet, message));
        };
        if field("kind").is_some_and(|kind| kind != KIND) {
            return Err(Blocked::new(Cause::InvalidSpec, format!("spec.identityRef.kind: must be {KIND}")));
        }
        Self::new(field("namespace").unwrap_or(namespace), name)
            .ok_or_else(|| Blocked::new(Cause::InvalidSpec, "spec.identityRef: is not a Kubernetes namespace and name"))
    }

    /// The identity that `object` last acted as.
    pub(crate) fn last_used_by(object: &Object) -> Option<Self> {
        object.annotation(IDENTITY_ANNOTATION)?.split_once('/').and_then(|(namespace, name)| Self::new(namespace, name))
    }

    fn new(namespace: &str, name: &str) -> Option<Self> {
        (is_name(namespace) && is_name(name)).then(|| Self { namespace: namespace.to_owned(), name: name.to_owned() })
    }

    fn blocked(&self, cause: Cause, why: impl fmt::Display) -> Blocked {
        Blocked::new(cause, format!("{KIND} {self}: {why}"))
    }
}

impl fmt::Display for IdentityName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// An identity that an object may use in this pass.
pub(crate) struct Session {
    /// It reads every resource directly.
    pub(crate) reconciler: Reconciler,
    /// One that goes by the identity's listings, if it has a fleet and the object is at rest.
    listing_reconciler: Option<Reconciler>,
    pub(crate) name: IdentityName,
    pub(crate) tenant_id: String,
    pub(crate) client_id: String,
    /// A service principal's. It must not leave the identity's namespace.
    client_secret: Option<Secret>,
    client: ArmClient,
    /// Whether `allowedNamespaces` allows exactly one.
    serves_one_namespace: bool,
    metadata: ObjectMeta,
}

/// What a Secret in some namespace may hold of an identity.
pub(crate) enum SharedSecret<'a> {
    Allowed(&'a Secret),
    InAnotherNamespace,
    None,
}

impl Session {
    /// For a scope all of whose resources a subscription's listings show, as those of a cluster or a machine.
    pub(crate) fn reconciler_with_listings(&self) -> &Reconciler {
        self.listing_reconciler.as_ref().unwrap_or(&self.reconciler)
    }

    /// Whether a Secret beside `user` may hold its token for AKS. That token opens every cluster on which the identity
    /// has rights, so it must not reach a namespace that shares the identity with another. A namespace that has the
    /// client secret gains nothing by it. `users` is the kind of `user`, and `prefix` its finalizer.
    pub(crate) async fn token_source(
        &self,
        user: &Object,
        users: &ApiResource,
        prefix: &str,
    ) -> OrBlocked<TokenSource<'_>> {
        let is_own = self.name.namespace == user.namespace()
            && (self.client_secret.is_some()
                || self.serves_one_namespace
                || !self.is_held_elsewhere(user, users, prefix).await?);
        if !is_own && !self.serves_one_namespace {
            let why = "without local accounts the kubeconfig holds its token, which would open other namespaces' clusters \
                       too: use a principal that no other namespace has, and list only this one in allowedNamespaces";
            return Err(self.name.blocked(Cause::IdentityShared, why));
        }
        Ok(TokenSource::new(format!("{} {}", self.name, self.client_id), &self.client))
    }

    /// Whether an object outside the namespace of `user` holds it, of the kind `resource` whose finalizer is `prefix`.
    async fn is_held_elsewhere(&self, user: &Object, resource: &ApiResource, prefix: &str) -> Result<bool> {
        let own = Hold::of(user, prefix);
        let is_anothers = |it: &&String| it.split_once('/').is_some_and(|(start, _)| start == prefix) && !own.is(it);
        let holds: Vec<_> = self.metadata.finalizers.iter().flatten().filter(is_anothers).collect();
        if holds.is_empty() {
            return Ok(false);
        }
        let neighbours = user.list(resource, &ListParams::default()).await?;
        let here: Vec<_> = neighbours.iter().map(|it| Hold::named(prefix, user.namespace(), &it.name_any())).collect();
        Ok(holds.iter().any(|hold| !here.iter().any(|it| it.is(hold))))
    }

    pub(crate) fn secret_for(&self, namespace: &str) -> SharedSecret<'_> {
        match &self.client_secret {
            Some(secret) if self.name.namespace == namespace => SharedSecret::Allowed(secret),
            Some(_) => SharedSecret::InAnotherNamespace,
            None => SharedSecret::None,
        }
    }
}

/// One client for each identity, which is replaced when its credential changes.
pub(crate) struct Identities {
    place: Place,
    resync: Duration,
    clients: Mutex<LruCache<IdentityName, SignedIn>>,
}

struct SignedIn {
    fingerprint: Fingerprint,
    client: Arc<LazyClient>,
    /// The UIDs of the first objects that have used it, up to a fleet's worth.
    users: HashSet<Option<String>>,
}

impl Identities {
    pub(crate) fn new(credentials_dir: Option<PathBuf>, resync: Duration) -> Self {
        Self { place: Place::Pod { credentials_dir }, resync, clients: Mutex::new(LruCache::new(MAX_CLIENTS)) }
    }

    /// The user's own credential stands in for those that only the provider's pod has.
    pub(crate) fn outside_the_pod() -> Self {
        Self { place: Place::Outside, ..Self::new(None, Duration::from_secs(600)) }
    }

    /// Checks the identity in every pass, so that a right which is taken away ends with the next one.
    pub(crate) async fn session(&self, user: &Object, name: &IdentityName, azure: &Azure) -> OrBlocked<Session> {
        let found = user.get(&resource(), &name.namespace, &name.name).await;
        let identity: DynamicObject = required(found, |why| name.blocked(Cause::IdentityNotFound, why))?;
        let spec: AzureClusterIdentitySpec = serde_path_to_error::deserialize(&identity.data["spec"])
            .map_err(|error| name.blocked(Cause::IdentityInvalid, format_args!("spec.{error}")))?;
        if !namespaces::allows(spec.allowed_namespaces.as_ref(), user).await? {
            let why = format!("spec.allowedNamespaces does not allow the namespace {}", user.namespace());
            return Err(name.blocked(Cause::NamespaceNotAllowedByIdentity, why));
        }
        let sign_in = SignIn::read(name, &spec, user, &self.place).await?;
        let client_secret = sign_in.client_secret();
        let connected = self.client(name, sign_in).connect(azure, self.resync).await;
        let Connection { reconciler, client } = connected.map_err(|why| name.blocked(Cause::IdentityInvalid, why))?;
        let uses_listings = self.count_user(name, user) >= FLEET_SIZE && user.is_at_rest();
        let allowed = spec.allowed_namespaces.as_ref().filter(|it| it.selector.is_none());
        Ok(Session {
            listing_reconciler: uses_listings.then(|| reconciler.clone()),
            reconciler: reconciler.without_shared_listings(),
            client,
            serves_one_namespace: allowed.and_then(|it| it.list.as_ref()).is_some_and(|list| list.len() == 1),
            name: name.clone(),
            client_secret,
            tenant_id: spec.tenant_id,
            client_id: spec.client_id,
            metadata: identity.metadata,
        })
    }

    fn client(&self, name: &IdentityName, sign_in: SignIn) -> Arc<LazyClient> {
        let fingerprint = sign_in.fingerprint();
        let mut clients = self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = clients.get(name).filter(|known| known.fingerprint == fingerprint) {
            return Arc::clone(&known.client);
        }
        let users = clients.pop(name).map(|former| former.users).unwrap_or_default();
        let client = Arc::new(LazyClient::new(sign_in));
        clients.put(name.clone(), SignedIn { fingerprint, client: Arc::clone(&client), users });
        client
    }

    fn count_user(&self, name: &IdentityName, user: &Object) -> usize {
        let mut clients = self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(SignedIn { users, .. }) = clients.peek_mut(name) else { return 0 };
        if users.len() < FLEET_SIZE {
            users.insert(user.metadata().uid.clone());
        }
        users.len()
    }
}

/// What the provider has no right to read is as good as missing, and the message says which it is.
fn required<T>(found: Result<Option<T>>, missing: impl FnOnce(&str) -> Blocked) -> OrBlocked<T> {
    match found {
        Ok(Some(found)) => Ok(found),
        Ok(None) => Err(missing("it does not exist")),
        Err(error) if error.kind() == ErrorKind::Forbidden => Err(missing(error.message())),
        Err(error) => Err(error.into()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_reference_defaults_to_its_own_namespace_and_never_becomes_a_path() {
        let named = |reference| IdentityName::in_spec(&json!({"identityRef": reference}), "team");
        assert_eq!(named(json!({"name": "id", "namespace": ""})).unwrap().to_string(), "team/id");
        assert_eq!(named(json!({"name": "id", "namespace": "shared"})).unwrap().to_string(), "shared/id");
        for bad in [json!(null), json!({"name": "../id"}), json!({"name": "id", "kind": "Secret"})] {
            assert!(named(bad.clone()).is_err(), "{bad}");
        }
    }
}
