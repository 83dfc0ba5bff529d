//! One AzureMachinePoolMachine with its Machine, and the steps by which they go.
//!
//! 1. The Machine is deleted, by the pool, a user or a health check.
//! 2. Cluster API drains the node, and then deletes the pool machine. That releases the instance.
//! 3. The pool deletes the instance, and takes the finalizer off once Azure no longer has it.

use capz::{Result, Timestamp, pool::ProviderId};
use capz_kube::kube_error;
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DeleteParams, DynamicObject, Patch, Preconditions},
};
use serde_json::{Value, json};

use crate::{
    api::AzureMachinePoolMachine,
    cluster_api::{self, CoreKind, PAUSED_ANNOTATION},
    patch_params,
};

pub(super) const KIND: &str = "AzureMachinePoolMachine";
pub(super) const FINALIZER: &str = "azuremachinepoolmachine.infrastructure.cluster.x-k8s.io";
/// A scale set can give a later instance the same ID, and that one has not been drained.
pub(super) const CREATED_ANNOTATION: &str = "capz-rs/instance-created";
/// Cluster API's word for giving up a Machine's drain. Here it counts on a pool machine too.
pub(super) const NO_DRAIN_ANNOTATION: &str = "machine.cluster.x-k8s.io/exclude-node-draining";
const DELETE_MACHINE_ANNOTATION: &str = "cluster.x-k8s.io/delete-machine";
const TERMINATION_HOOK: &str = "pre-terminate.delete.hook.machine.cluster.x-k8s.io";
/// The reasons of a Machine's `Deleting` condition that come after the drain and every hook:
/// <https://github.com/kubernetes-sigs/cluster-api/blob/v1.13.4/api/core/v1beta2/machine_types.go>
const PAST_THE_DRAIN: [&str; 4] =
    ["WaitingForInfrastructureDeletion", "WaitingForBootstrapDeletion", "DeletingNode", "DeletionCompleted"];
const PATCH_ATTEMPTS: usize = 8;

pub(super) fn resource() -> ApiResource {
    ApiResource::erase::<AzureMachinePoolMachine>(&())
}

pub(super) struct Member {
    client: Client,
    pub(super) object: DynamicObject,
    pub(super) provider_id: Option<ProviderId>,
    pub(super) machine: Option<DynamicObject>,
}

impl Member {
    pub(super) fn new(client: &Client, object: DynamicObject, machine: Option<DynamicObject>) -> Self {
        Self { client: client.clone(), provider_id: provider_id(&object), object, machine }
    }

    pub(super) fn api(&self) -> Api<DynamicObject> {
        api_beside(&self.client, &self.object, &resource())
    }

    /// Whether it stands for the instance of its provider ID that was created then. Until its departure begins, it
    /// stands for whichever has that ID.
    pub(super) fn is_of_instance(&self, created_at: Option<Timestamp>) -> bool {
        let recorded =
            self.object.annotations().get(CREATED_ANNOTATION).and_then(|text| text.parse::<Timestamp>().ok());
        !self.is_departing() || recorded.zip(created_at).is_none_or(|(recorded, created)| recorded == created)
    }

    pub(super) fn is_departing(&self) -> bool {
        self.both().any(is_deleting)
    }

    pub(super) fn is_marked(&self) -> bool {
        self.both().any(|it| it.annotations().contains_key(DELETE_MACHINE_ANNOTATION))
    }

    pub(super) fn is_paused(&self) -> bool {
        self.object.annotations().contains_key(PAUSED_ANNOTATION)
    }

    pub(super) fn has_had_a_node(&self) -> bool {
        self.object.data["status"]["nodeRef"].is_object()
    }

    pub(super) fn has_termination_hook(&self) -> bool {
        self.machine.iter().flat_map(|it| it.annotations().keys()).any(|key| key.starts_with(TERMINATION_HOOK))
    }

    pub(super) fn has_finalizer(&self) -> bool {
        cluster_api::has_finalizer(&self.object.metadata, FINALIZER)
    }

    /// Whether a Node of its instance would go undrained if it were deleted now. Cluster API drains by a Machine's
    /// `nodeRef`, and skips the drain if there is none and it cannot reach the workload cluster.
    pub(super) fn would_skip_drain(&self) -> bool {
        let is_in_hand =
            |machine: &DynamicObject| is_deleting(machine) || machine.data["status"]["nodeRef"].is_object();
        let is_waived = self.both().any(|it| it.annotations().contains_key(NO_DRAIN_ANNOTATION));
        !is_waived && !self.machine.as_ref().is_some_and(is_in_hand)
    }

    /// Whether Cluster API has nothing more to do before the instance goes. Anybody can delete both objects, so only
    /// its own report counts.
    pub(super) fn is_released(&self) -> bool {
        let is_past_the_drain = self.deletion_stage().is_some_and(|stage| PAST_THE_DRAIN.contains(&stage));
        self.machine.is_none() || (self.both().all(is_deleting) && is_past_the_drain)
    }

    /// What Cluster API says that the Machine's deletion is waiting for.
    pub(super) fn deletion_stage(&self) -> Option<&str> {
        let deleting = cluster_api::condition(&self.machine.as_ref()?.data["status"], "Deleting")?;
        deleting["reason"].as_str().filter(|_| deleting["status"] == "True")
    }

    pub(super) async fn delete_machine(&self) -> Result<()> {
        let Some(machine) = &self.machine else { return Ok(()) };
        delete(&self.client, machine, &CoreKind::Machine.resource()).await
    }

    /// Copies the timeouts that a template's `deletion` sets to a Machine that is being deleted, as Cluster API does not
    /// for a pool. The other Machines get none, so that a timeout which leaves the template does not linger on them.
    pub(super) async fn pass_on_timeouts(&self, deletion: &Value) -> Result<()> {
        let Some(machine) = self.machine.as_ref().filter(|machine| is_deleting(machine)) else { return Ok(()) };
        if holds(&machine.data["spec"]["deletion"], deletion) {
            return Ok(());
        }
        let patch =
            json!({"metadata": {"resourceVersion": machine.resource_version()}, "spec": {"deletion": deletion}});
        let api = api_beside(&self.client, machine, &CoreKind::Machine.resource());
        match api.patch(&machine.name_any(), &patch_params(), &Patch::Merge(patch)).await {
            // The pool looks again for as long as it waits for a Machine.
            Err(kube::Error::Api(status)) if status.is_not_found() || status.is_conflict() => Ok(()),
            patched => patched.map(drop).map_err(kube_error),
        }
    }

    /// Lets both objects go. Call it only once the instance has gone.
    pub(super) async fn retire(&self) -> Result<()> {
        self.edit_metadata(|it| it.finalizers_mut().retain(|finalizer| finalizer != FINALIZER)).await?;
        match &self.machine {
            // Cluster API deletes the pool machine in turn, and would make a new Machine for one that stayed.
            Some(_) => self.delete_machine().await,
            None => delete(&self.client, &self.object, &resource()).await,
        }
    }

    /// Sends nothing if `edit` changes nothing. Cluster API writes the same lists, so a conflict starts it again.
    pub(super) async fn edit_metadata(&self, edit: impl Fn(&mut DynamicObject)) -> Result<()> {
        let fields = |it: &DynamicObject| {
            json!({
                "resourceVersion": it.resource_version(), "labels": it.labels(), "annotations": it.annotations(),
                "finalizers": it.finalizers(), "ownerReferences": it.owner_references(),
            })
        };
        let (api, name, mut current) = (self.api(), self.object.name_any(), self.object.clone());
        for _ in 0..PATCH_ATTEMPTS {
            let before = fields(&current);
            edit(&mut current);
            if fields(&current) == before {
                return Ok(());
            }
            match api.patch(&name, &patch_params(), &Patch::Merge(json!({"metadata": fields(&current)}))).await {
                Err(kube::Error::Api(status)) if status.is_conflict() || status.is_not_found() => {}
                patched => return patched.map(drop).map_err(kube_error),
            }
            let again = api.get_opt(&name).await.map_err(kube_error)?;
            let Some(again) = again.filter(|it| it.uid() == self.object.uid()) else { return Ok(()) };
            current = again;
        }
        Err(capz::Error::new(capz::ErrorKind::Conflict, format!("others keep changing {KIND} {name}")))
    }

    /// Merges `fields` into the status if any differs. A null removes its field.
    pub(super) async fn write_status(&self, fields: Value) -> Result<()> {
        if holds(&self.object.data["status"], &fields) {
            return Ok(());
        }
        let patch = Patch::Merge(json!({"status": fields}));
        match self.api().patch_status(&self.object.name_any(), &patch_params(), &patch).await {
            Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
            patched => patched.map(drop).map_err(kube_error),
        }
    }

    fn both(&self) -> impl Iterator<Item = &DynamicObject> {
        self.machine.iter().chain([&self.object])
    }
}

/// That of a Machine or a pool machine.
pub(super) fn provider_id(object: &DynamicObject) -> Option<ProviderId> {
    object.data["spec"]["providerID"].as_str()?.parse().ok()
}

pub(super) fn is_deleting(object: &DynamicObject) -> bool {
    object.metadata.deletion_timestamp.is_some()
}

/// Deletes this very object, and no later one of its name.
pub(super) async fn delete(client: &Client, object: &DynamicObject, resource: &ApiResource) -> Result<()> {
    if is_deleting(object) {
        return Ok(());
    }
    let params = DeleteParams::default().preconditions(Preconditions { uid: object.uid(), resource_version: None });
    match api_beside(client, object, resource).delete(&object.name_any(), &params).await {
        Err(kube::Error::Api(status)) if status.is_not_found() || status.is_conflict() => Ok(()),
        deleted => deleted.map(drop).map_err(kube_error),
    }
}

fn holds(stored: &Value, fields: &Value) -> bool {
    fields.as_object().into_iter().flatten().all(|(name, value)| stored[name] == *value)
}

fn api_beside(client: &Client, object: &DynamicObject, resource: &ApiResource) -> Api<DynamicObject> {
    Api::namespaced_with(client.clone(), &object.namespace().unwrap_or_default(), resource)
}
