//! AzureMachine: the VM of a Machine. Cluster API drains the node, so nothing here does.

use std::sync::Arc;

use capz::{
    ErrorKind, Owner, Policy, ProvisioningState, Reconciler, Report, Result, Scope, Secret, async_trait,
    conditions::{Condition, Reason},
    machine::{MachineOutputs, MachineScope, MachineSpec, RecordedMember},
    manifest::{LiveLoader, MachinePlacement},
    pool::WithoutDraining,
};
use capz_kube::{Admission, Kind, Object, Pass, Watch};
use kube::api::ApiResource;
use serde_json::{Map, Value, json};

use super::{Provider, membership::Membership, status};
use crate::{
    api::AzureMachine,
    azure_json::AzureJsonSecret,
    blocked::{Blocked, Cause, OrBlocked},
    cluster_api::{self, BLOCK_MOVE_ANNOTATION, CLUSTER_NAME_LABEL, CoreKind, CoreObject},
    identity::{Hold, IDENTITY_ANNOTATION, Session},
};

const KIND: &str = "AzureMachine";
pub(super) const FINALIZER: &str = "azuremachine.infrastructure.cluster.x-k8s.io";
/// Once the VM exists, it keeps the role and the zone that it was made with, whatever becomes of its Machine.
pub(crate) const PLACEMENT_ANNOTATION: &str = "capz-rs/placement";
const CLONED_FROM_NAME: &str = "cluster.x-k8s.io/cloned-from-name";
const CLONED_FROM_KIND: &str = "cluster.x-k8s.io/cloned-from-groupkind";
const TEMPLATE_KIND: &str = "AzureMachineTemplate.infrastructure.cluster.x-k8s.io";

pub(super) fn resource() -> ApiResource {
    ApiResource::erase::<AzureMachine>(&())
}

pub(crate) struct Machines(pub(crate) Arc<Provider>);

/// What one pass goes by.
pub(crate) struct Context {
    cluster_name: String,
    policy: Policy,
    cluster: Membership,
    built: OrBlocked<Built>,
}

struct Built {
    scope: MachineScope,
    spec: MachineSpec,
    placement: MachinePlacement,
    awaits_bootstrap_data: bool,
}

impl AsRef<OrBlocked<Session>> for Context {
    fn as_ref(&self) -> &OrBlocked<Session> {
        &self.cluster.session
    }
}

#[async_trait]
impl Kind for Machines {
    type Context = Context;
    type Scope = MachineScope;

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
        Membership::watches(&self.0).into_iter().chain([CoreKind::Machine.watch()]).map(Watch::cached).collect()
    }

    async fn admit(&self, object: &Object) -> Result<Admission<Context>> {
        let owner_name = CoreKind::Machine.owner_of(object.metadata());
        if owner_name.is_none() && !cluster_api::has_finalizer(object.metadata(), FINALIZER) {
            return Ok(Admission::Ignored);
        }
        let machine = CoreKind::Machine.get(object, owner_name).await?;
        let machine = machine.filter(|machine| machine.infrastructure(KIND) == Some(object.name()));
        // A Machine's `clusterName` cannot be edited, and a label can.
        let cluster_name = machine.as_ref().and_then(CoreObject::cluster_name).or(object.label(CLUSTER_NAME_LABEL));
        let cluster = CoreKind::Cluster.get(object, cluster_name).await?;
        if let Some(why) = self.0.pause(object, cluster.iter().chain(&machine)) {
            return Ok(Admission::Paused(why));
        }

        let cluster_name = cluster_name.unwrap_or(object.name()).to_owned();
        let policy = self.0.policy(object, cluster.as_ref());
        let cluster = Membership::read(&self.0, object, &cluster_name, cluster.as_ref()).await?;
        let built = self.build(object, machine.as_ref(), &cluster).await;
        match &built {
            Err(blocked) if blocked.is_transient() => Err(blocked.into()),
            _ => Ok(Admission::Active(Context { cluster_name, policy, cluster, built })),
        }
    }

    fn owner(&self, object: &Object, context: &Context) -> Owner {
        self.0.owner(KIND, object, &context.cluster_name)
    }

    fn policy(&self, _: &Object, context: &Context) -> Policy {
        context.policy.clone()
    }

    async fn reconciler(&self, object: &Object, context: &Context) -> Result<Reconciler> {
        let session = context.cluster.session.as_ref()?;
        if context.cluster.is_managed_elsewhere {
            Hold::of(object, FINALIZER).take(object, session).await?;
        }
        Ok(session.reconciler_with_listings().clone())
    }

    async fn scope(&self, _: &Object, context: &Context, _: Owner) -> Result<MachineScope> {
        Ok(context.built.as_ref()?.scope.clone())
    }

    fn recorded_scope(&self, _: &Object, _: &Context, owner: Owner) -> Box<dyn Scope> {
        Box::new(RecordedMember::new(owner).with_drain(WithoutDraining))
    }

    async fn after_pass(
        &self,
        object: &mut Object,
        context: &Context,
        pass: &mut Pass<'_, MachineScope>,
    ) -> Result<()> {
        let Context { cluster, built, .. } = context;
        status::explain(pass, [cluster.session.as_ref().err(), built.as_ref().err()]);
        if object.is_deleting() {
            status::set_readiness(pass);
            return Ok(());
        }

        if let (Ok(built), Some(report)) = (built, pass.report) {
            let outputs = built.scope.outputs(report);
            // Cluster API copies the provider ID when it sees `provisioned`, so the ID comes first.
            record_vm(object, &built.placement, &outputs).await?;
            set_outputs(&mut pass.fields, &outputs, report);
        }
        status::set_readiness(pass);
        if only_awaits_cluster_api(pass) {
            pass.requeue_after = self.0.resync;
        }
        let Some(session) = cluster.session.as_ref().ok().filter(|_| pass.reconciler.is_some()) else { return Ok(()) };
        if let (Ok(built), Ok(scope)) = (built, &cluster.scope) {
            let (identity, user_assigned) = (built.spec.identity, &*built.spec.user_assigned_identities);
            let secret = AzureJsonSecret { azure: &self.0.azure, session, cluster: scope, identity, user_assigned };
            let condition = match template_of(object) {
                None => Some(secret.write(object, &status::stored_conditions(object)).await),
                Some(template) if built.awaits_bootstrap_data => secret.obstacle(object, template).await?,
                Some(_) => None,
            };
            condition.into_iter().for_each(|condition| status::set_beside_scope(pass, condition));
        }
        Hold::of(object, FINALIZER).follow(object, session).await
    }

    async fn after_delete(&self, object: &Object, context: &Context) -> Result<()> {
        let used = context.cluster.session.as_ref().ok().map(|session| &session.name);
        Hold::of(object, FINALIZER).release_all(object, used).await
    }
}

impl Machines {
    async fn build(&self, object: &Object, machine: Option<&CoreObject>, cluster: &Membership) -> OrBlocked<Built> {
        if machine.is_none() && !object.is_deleting() {
            return Err(Blocked::new(
                Cause::WaitingForOwner,
                "waiting for a Machine to name it in spec.infrastructureRef",
            ));
        }
        let label = object.label(CLUSTER_NAME_LABEL);
        if !object.is_deleting() && (label.is_none() || label != machine.and_then(CoreObject::cluster_name)) {
            let message = format!("metadata.labels[{CLUSTER_NAME_LABEL:?}]: must be its Machine's spec.clusterName");
            return Err(Blocked::new(Cause::InvalidSpec, message));
        }
        let (json, network) = (json!(object.json()), cluster.scope.as_ref().map_err(Blocked::clone)?);
        let pinned = object.annotation(PLACEMENT_ANNOTATION).filter(|_| has_provider_id(object));
        let placement = match pinned.and_then(|text| serde_json::from_str(text).ok()) {
            Some(pinned) => pinned,
            None => LiveLoader::placement(&json, machine.map(CoreObject::json))?,
        };
        // The version and the bootstrap data are for the first boot. After it they are not even read.
        let creating = machine.filter(|_| !has_provider_id(object) && !object.is_deleting());
        let (scope, spec) = self.0.loader.machine(&json, creating.map(CoreObject::json), &placement, network)?;
        let data = bootstrap_data(object, creating).await?;
        let awaits_bootstrap_data = creating.is_some() && data.is_none();
        let scope = scope.with_bootstrap_data(data);
        let scope = if cluster.is_open { scope } else { scope.awaiting_cluster() };
        Ok(Built { scope, spec, placement, awaits_bootstrap_data })
    }
}

/// A watch ends such a wait, so asking again every few seconds would gain nothing.
fn only_awaits_cluster_api(pass: &Pass<'_, MachineScope>) -> bool {
    let waits = [Reason::WAITING_FOR_CLUSTER_INFRASTRUCTURE, Reason::WAITING_FOR_BOOTSTRAP_DATA];
    pass.scope.is_some()
        && pass.state.resources().next().is_none()
        && pass.conditions.iter().filter_map(Condition::reason).any(|reason| waits.contains(reason))
}

pub(super) fn has_provider_id(object: &Object) -> bool {
    object.json().data["spec"]["providerID"].as_str().is_some_and(|id| !id.is_empty())
}

fn template_of(object: &Object) -> Option<&str> {
    let is_cloned = object.annotation(CLONED_FROM_KIND) == Some(TEMPLATE_KIND);
    is_cloned.then(|| object.annotation(CLONED_FROM_NAME).unwrap_or_default())
}

pub(super) async fn bootstrap_data(object: &Object, machine: Option<&CoreObject>) -> Result<Option<Secret>> {
    let Some(name) = machine.and_then(CoreObject::bootstrap_secret_name).filter(|name| cluster_api::is_name(name))
    else {
        return Ok(None);
    };
    object.secret(object.namespace(), name).await?.map(|secret| LiveLoader::bootstrap_data(&json!(secret))).transpose()
}

/// Once it has a provider ID, a VM is never created again. So one that Azure may yet fail to create gets none.
async fn record_vm(object: &mut Object, placement: &MachinePlacement, outputs: &MachineOutputs) -> Result<()> {
    let is_created = outputs.ready || outputs.vm_state == Some(ProvisioningState::SUCCEEDED);
    let Some(id) = outputs.provider_id.as_ref().filter(|_| is_created) else { return Ok(()) };
    let spec = if has_provider_id(object) { json!({}) } else { json!({"providerID": id}) };
    object.record_outputs(&[(PLACEMENT_ANNOTATION, &json!(placement).to_string())], spec).await
}

/// An unfinished pass may not have read the VM, so it only adds to what is known.
fn set_outputs(status: &mut Map<String, Value>, outputs: &MachineOutputs, report: &Report) {
    let found = json!(outputs);
    for field in ["addresses", "failureDomain", "vmState"] {
        status.extend(found.get(field).map(|value| (field.to_owned(), value.clone())));
    }
    if report.errors().any(|error| error.kind() == ErrorKind::Vanished) {
        status.insert("vmState".to_owned(), json!("Deleted"));
    }
    if outputs.ready {
        // CAPZ's, and no longer true.
        status.retain(|field, _| !["failureReason", "failureMessage"].contains(&field.as_str()));
    }
}
