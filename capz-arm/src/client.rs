//! The client, and its five roles.

use std::{fmt, sync::Arc, time::Duration};

use async_trait::async_trait;
use azure_core::http::Method;
use capz_async::{
    ActionRequest, ClientExtras, Creator, DeleteRequest, Deleter, Getter, Invoker, Operation, Polled, Poller,
    Precondition, Query, Resource, Result, Started, Target, WriteMethod, WriteRequest,
};

use crate::{
    ArmClientBuilder, Cloud, Credential,
    cache::Cache,
    connection::{Call, Connection, unsupported},
    listings::SharedListings,
    operation::{self, Verb},
    paging,
    providers::{Provider, Providers},
    refusal::is_absent,
};

/// One listing of SKUs for each location and subscription in use.
const CACHED_LISTINGS: usize = 128;
/// One for each image in use.
const CACHED_READS: usize = 512;

/// A client for every ARM resource type, in every subscription of one cloud.
///
/// Clones share their connections, token, caches and request budgets, so build one for each identity.
#[derive(Clone)]
pub struct ArmClient(Arc<Shared>);

pub(crate) struct Shared {
    cloud: Cloud,
    pub(crate) connection: Connection,
    listings: Cache<Query, Arc<[Resource]>>,
    pub(crate) shared_listings: Option<SharedListings>,
    pub(crate) optional_reads: Cache<Target, Option<Option<Resource>>>,
    pub(crate) optional_listings: Cache<Query, Option<Arc<[Resource]>>>,
    pub(crate) providers: Providers,
}

impl Shared {
    pub(crate) async fn get(&self, target: &Target) -> Result<Option<Resource>> {
        let answer = match self.connection.send(Call::get(self.connection.addresses().resource(target)?)).await {
            Err(error) if is_absent(&error) => return Ok(None),
            answer => answer?,
        };
        match answer.json()? {
            body if body.is_object() => Ok(Some(Resource::new(body))),
            _ => Err(answer.invalid("holds no resource")),
        }
    }

    pub(crate) async fn list(&self, query: &Query) -> Result<Vec<Resource>> {
        let mut resources = Vec::new();
        paging::list(&self.connection, query, &mut |body, _| resources.push(Resource::new(body))).await?;
        Ok(resources)
    }
}

impl ArmClient {
    /// Starts a client. `credential` is a [`Credential`] or any `Arc` of a [`TokenCredential`](crate::TokenCredential).
    pub fn builder(cloud: Cloud, credential: impl Into<Credential>) -> ArmClientBuilder {
        ArmClientBuilder::new(cloud, credential.into())
    }

    /// The cloud that this client talks to.
    pub fn cloud(&self) -> &Cloud {
        &self.0.cloud
    }

    /// Signs in for another service's OAuth `scope`, such as an AKS API server's, and gives the token with how long it
    /// lasts. Each call asks the credential again.
    pub async fn token_for(&self, scope: &str) -> Result<(capz_async::Secret, Duration)> {
        self.connection().token_for(scope).await
    }

    pub(crate) fn new(cloud: Cloud, connection: Connection, shared_listings: Option<SharedListings>) -> Self {
        Self(Arc::new(Shared {
            cloud,
            connection,
            listings: Cache::new(CACHED_LISTINGS),
            shared_listings,
            optional_reads: Cache::new(CACHED_READS),
            optional_listings: Cache::new(CACHED_LISTINGS),
            providers: Providers::new(),
        }))
    }

    pub(crate) fn connection(&self) -> &Connection {
        &self.0.connection
    }

    async fn begin(&self, verb: Verb, target: &Target, call: Call) -> Result<Started> {
        let answer = self.connection().send(call).await?;
        operation::started(verb, target, &answer, self.connection().addresses())
    }
}

impl fmt::Debug for ArmClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ArmClient").field("endpoint", &self.cloud().endpoint()).finish_non_exhaustive()
    }
}

#[async_trait]
impl Getter for ArmClient {
    async fn get(&self, target: &Target) -> Result<Option<Resource>> {
        let read = self.0.get(target).await?;
        self.0.shared_listings.iter().for_each(|listings| listings.supersede(target, read.as_ref()));
        Ok(read)
    }

    async fn list(&self, query: &Query) -> Result<Vec<Resource>> {
        let load = self.0.list(query);
        let Some(max_age) = query.cache_lifetime() else { return load.await };
        // One entry serves every age that is asked for.
        let key = query.clone().cached_for(Duration::ZERO);
        Ok(self
            .0
            .listings
            .get_or_load(&key, max_age, async { load.await.map(|listed| query.condense(listed).into()) })
            .await?
            .to_vec())
    }

    fn cloud_id(&self) -> String {
        self.cloud().endpoint().to_owned()
    }

    fn extras(&self) -> Option<&dyn ClientExtras> {
        Some(&*self.0)
    }
}

#[async_trait]
impl Creator for ArmClient {
    async fn begin_create_or_update(&self, request: &WriteRequest) -> Result<Started> {
        let method = match request.method {
            WriteMethod::Put => Method::Put,
            WriteMethod::Patch => Method::Patch,
            other => return Err(unsupported(other)),
        };
        let call = Call::new(method, self.connection().addresses().resource(&request.target)?);
        let call = call.body(Some(&request.body)).precondition(request.precondition.as_ref())?;
        let answer = match self.connection().send(call).await {
            Err(error) if let Some(provider) = Provider::missing_for(request.target.id(), &error) => {
                return Err(Box::pin(self.0.providers.after_refusal(&provider, self.connection())).await);
            }
            answer => answer?,
        };
        // A group ignores `If-None-Match`, but answers 201 only when it is new.
        let is_group = request.target.id().is_a("Microsoft.Resources/resourceGroups");
        if is_group && request.precondition == Some(Precondition::Absent) && answer.status == 200 {
            return Ok(Started::AlreadyExisted);
        }
        operation::started(Verb::Write, &request.target, &answer, self.connection().addresses())
    }
}

#[async_trait]
impl Deleter for ArmClient {
    async fn begin_delete(&self, request: &DeleteRequest) -> Result<Started> {
        let call = Call::new(Method::Delete, self.connection().addresses().resource(&request.target)?);
        match self.begin(Verb::Delete, &request.target, call.precondition(request.precondition.as_ref())?).await {
            Err(error) if is_absent(&error) => Ok(Started::Done(None)),
            started => started,
        }
    }
}

#[async_trait]
impl Invoker for ArmClient {
    async fn begin_action(&self, request: &ActionRequest) -> Result<Started> {
        let call = Call::new(Method::Post, self.connection().addresses().action(request)?).body(request.body.as_ref());
        self.begin(Verb::Action, &request.target, call).await
    }
}

#[async_trait]
impl Poller for ArmClient {
    async fn poll(&self, operation: &Operation) -> Result<Polled> {
        operation::poll(self.connection(), operation).await
    }
}
