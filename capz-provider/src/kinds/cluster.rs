//! AzureCluster: the group, network and load balancers of a Cluster.

use std::sync::Arc;

use capz::{
    Owner, Policy, Reconciler, Result, async_trait,
    cluster::{ClusterOutputs, ClusterScope},
};
use capz_kube::{Admission, Kind, Object, Pass, Watch};
use kube::{ResourceExt, api::ApiResource};
use serde_json::{Map, Value, json};

use super::{Provider, machine, pool, status};
use crate::{
    api::AzureCluster,
    blocked::{Blocked, Cause, OrBlocked},
    cluster_api::{self, BLOCK_MOVE_ANNOTATION, CoreKind, CoreObject, MANAGED_BY_ANNOTATION},
    identity::{Hold, IDENTITY_ANNOTATION, IdentityName, Session},
};

pub(super) const KIND: &str = "AzureCluster";
const FINALIZER: &str = "azurecluster.infrastructure.cluster.x-k8s.io";

pub(super) fn resource() -> ApiResource {
    ApiResource::erase::<AzureCluster>(&())
}

pub(crate) struct Clusters(pub(crate) Arc<Provider>);

/// What one pass goes by.
pub(crate) struct Context {
    cluster_name: String,
    policy: Policy,
    session: OrBlocked<Session>,
    scope: OrBlocked<ClusterScope>,
    /// The machines that a delete waits for.
    members: Option<Blocked>,
}

impl AsRef<OrBlocked<Session>> for Context {
    fn as_ref(&self) -> &OrBlocked<Session> {
        &self.session
    }
}

#[async_trait]
impl Kind for Clusters {
    type Context = Context;
    type Scope = ClusterScope;

    fn resource(&self) -> ApiResource {
        resource()
    }

    fn finalizer(&self) -> &str {
        FINALIZER
    }

    fn annotations_while_active(&self) -> &[&str] {
        &[BLOCK_MOVE_ANNOTATION]
    }

    fn own_annotations(&self) -> &[&str] {
        &[IDENTITY_ANNOTATION]
    }

    fn watches(&self) -> Vec<Watch> {
        let members = [machine::resource(), pool::resource()].map(|it| Watch::fields(it, &["/metadata/finalizers"]));
        self.0.watches().into_iter().map(Watch::cached).chain(members).collect()
    }

    async fn admit(&self, object: &Object) -> Result<Admission<Context>> {
        let metadata = object.metadata();
        let is_claimed =
            CoreKind::Cluster.owner_of(metadata).is_some() || cluster_api::has_finalizer(metadata, FINALIZER);
        if !is_claimed || object.annotation(MANAGED_BY_ANNOTATION).is_some() {
            return Ok(Admission::Ignored);
        }
        let cluster_name = cluster_api::cluster_name_of(metadata).unwrap_or(object.name());
        let cluster = CoreKind::Cluster.get(object, Some(cluster_name)).await?;
        if let Some(why) = self.0.pause(object, &cluster) {
            return Ok(Admission::Paused(why));
        }

        let is_owner = |cluster: &CoreObject| cluster.infrastructure(KIND) == Some(object.name());
        let owner = cluster.as_ref().filter(|cluster| is_owner(cluster));
        let scope = match owner.is_some() || object.is_deleting() {
            true => (self.0.loader.cluster(cluster_name, &json!(object.json()), owner.map(CoreObject::json)))
                .map(|(scope, _)| scope)
                .map_err(Blocked::from),
            false => Err(Blocked::new(
                Cause::WaitingForOwner,
                format!("waiting for the Cluster {cluster_name} to name it in spec.infrastructureRef"),
            )),
        };
        // The machines of a Cluster that has another AzureCluster are not this one's.
        let awaits_members = object.is_deleting() && cluster.as_ref().is_none_or(is_owner);
        Ok(Admission::Active(Context {
            cluster_name: cluster_name.to_owned(),
            session: self.0.session(object, Ok(&object.json().data["spec"])).await?,
            scope,
            policy: self.0.policy(object, cluster.as_ref()),
            members: if awaits_members { remaining_members(object, cluster_name).await? } else { None },
        }))
    }

    fn owner(&self, object: &Object, context: &Context) -> Owner {
        self.0.owner(KIND, object, &context.cluster_name)
    }

    fn policy(&self, _: &Object, context: &Context) -> Policy {
        context.policy.clone()
    }

    async fn reconciler(&self, object: &Object, context: &Context) -> Result<Reconciler> {
        let session = context.session.as_ref()?;
        Hold::of(object, FINALIZER).take(object, session).await?;
        Ok(session.reconciler_with_listings().clone())
    }

    async fn hold_delete(&self, _: &Object, context: &Context) -> Result<()> {
        context.members.as_ref().map_or(Ok(()), |members| Err(members.into()))
    }

    async fn scope(&self, _: &Object, context: &Context, _: Owner) -> Result<ClusterScope> {
        Ok(context.scope.as_ref()?.clone())
    }

    async fn after_pass(
        &self,
        object: &mut Object,
        context: &Context,
        pass: &mut Pass<'_, ClusterScope>,
    ) -> Result<()> {
        status::explain(pass, [context.members.as_ref(), context.session.as_ref().err(), context.scope.as_ref().err()]);
        let outputs = pass.scope.zip(pass.report).map(|(scope, report)| scope.outputs(report));
        set_failure_domains(&mut pass.fields, outputs.as_ref());
        // Cluster API copies the endpoint when it sees `provisioned`, so the endpoint comes first.
        if let Some(outputs) = outputs.filter(|outputs| outputs.ready && !object.is_deleting()) {
            complete_endpoint(object, &outputs).await?;
        }
        status::set_readiness(pass);
        match &context.session {
            Ok(session) if pass.reconciler.is_some() => Hold::of(object, FINALIZER).follow(object, session).await,
            _ => Ok(()),
        }
    }

    async fn after_delete(&self, object: &Object, _: &Context) -> Result<()> {
        let named = IdentityName::in_spec(&object.json().data["spec"], object.namespace());
        Hold::of(object, FINALIZER).release_all(object, named.ok().as_ref()).await
    }
}

/// Machines and pools stand in the network, and need its identity to be deleted. One without the finalizer has nothing in Azure,
/// and gets nothing now that its cluster is going.
pub(super) async fn remaining_members(head: &Object, cluster_name: &str) -> Result<Option<Blocked>> {
    let Some(labelled) = cluster_api::members_of(cluster_name) else { return Ok(None) };
    let mut remaining = Vec::new();
    for (resource, finalizer) in [(machine::resource(), machine::FINALIZER), (pool::resource(), pool::FINALIZER)] {
        let listed = head.list(&resource, &labelled).await?;
        let members = listed.iter().filter(|member| cluster_api::has_finalizer(&member.metadata, finalizer));
        remaining.extend(members.map(|member| format!("{} {}", resource.kind, member.name_any())));
    }
    let mut remaining = remaining.into_iter();
    Ok(remaining.next().map(|first| {
        let others = Some(remaining.count()).filter(|count| *count > 0).map(|count| format!(" and {count} more"));
        let message = format!("waiting for {first}{} to be deleted", others.unwrap_or_default());
        Blocked::new(Cause::WaitingForMachines, message)
    }))
}

/// Fills in whichever half of `spec.controlPlaneEndpoint` is unset.
async fn complete_endpoint(object: &mut Object, outputs: &ClusterOutputs) -> Result<()> {
    let Value::Object(mut missing) = json!(outputs.control_plane_endpoint) else { return Ok(()) };
    let given = &object.json().data["spec"]["controlPlaneEndpoint"];
    missing.retain(|key, _| given[key].is_null() || given[key] == "" || given[key] == 0);
    if missing.is_empty() { Ok(()) } else { object.record_outputs(&[], json!({"controlPlaneEndpoint": missing})).await }
}

/// Writes the list of contract v1beta2. Until a pass knows better, what is stored stays, even if it is CAPZ's map.
fn set_failure_domains(status: &mut Map<String, Value>, outputs: Option<&ClusterOutputs>) {
    const FIELD: &str = "failureDomains";
    let found = outputs.filter(|outputs| outputs.ready || !outputs.failure_domains.is_empty());
    let by_name = found.map(|outputs| json!(outputs.failure_domains)).or_else(|| status.get(FIELD).cloned());
    let Some(Value::Object(by_name)) = by_name else { return };
    let named = |(name, domain): (String, Value)| {
        let fields = domain.as_object().cloned().unwrap_or_default();
        Value::Object(fields.into_iter().chain([("name".to_owned(), json!(name))]).collect())
    };
    match by_name.into_iter().map(named).collect::<Vec<_>>() {
        none if none.is_empty() => status.remove(FIELD),
        domains => status.insert(FIELD.to_owned(), json!(domains)),
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn capzs_map_of_failure_domains_becomes_a_list_and_a_list_stays() {
        let mut status = Map::from_iter([("failureDomains".to_owned(), json!({"1": {"controlPlane": true}, "2": {}}))]);
        for _ in 0..2 {
            set_failure_domains(&mut status, None);
            assert_eq!(status["failureDomains"], json!([{"name": "1", "controlPlane": true}, {"name": "2"}]));
        }
    }
}
