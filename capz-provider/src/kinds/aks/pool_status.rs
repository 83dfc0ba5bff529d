//! What an AKS pool gives Cluster API: its nodes, and the autoscaler's count.
//! <https://cluster-api.sigs.k8s.io/developer/providers/contracts/infra-machinepool>

use capz::{
    ErrorKind, Purpose, Result, Timestamp,
    aks::{AgentPoolOutputs, AgentPoolScope},
    conditions::ConditionType,
};
use capz_kube::{Object, Pass, kube_error};
use kube::api::{Api, DynamicObject, Patch};
use serde_json::{Value, json};

use crate::{
    blocked::{Blocked, Cause, LOOK_AGAIN},
    cluster_api::{CoreKind, CoreObject},
    kinds::status,
    patch_params,
};

const MANAGED_BY: &str = "cluster.x-k8s.io/replicas-managed-by";
/// CAPZ's value for AKS's own autoscaler. Any other is somebody else's, and stays.
const BY_AKS: &str = "true";

pub(super) async fn publish(
    object: &mut Object,
    machine_pool: Option<&CoreObject>,
    pass: &mut Pass<'_, AgentPoolScope>,
) -> Result<()> {
    if object.is_deleting() {
        explain_last_system_pool(pass);
        pass.fields.insert("ready".to_owned(), json!(false));
        return Ok(());
    }
    let applied = pass.scope.zip(pass.report).filter(|(_, report)| report.purpose() == Purpose::Apply);
    // The nodes of a pool that is not ours are listed too.
    let is_ours = |scope: &AgentPoolScope| pass.state.resources().any(|id| id == scope.pool_id());
    let outputs = applied.filter(|(scope, _)| is_ours(scope)).map(|(scope, report)| scope.outputs(report));
    let mut is_provisioned = status::is_provisioned(&pass.fields);
    if let Some((outputs, machine_pool)) = outputs.as_ref().zip(machine_pool) {
        // Cluster API copies the list when it sees `ready`, so the list comes first.
        if let Some(nodes) = outputs.provider_ids_after(&known_nodes(object, machine_pool)) {
            object.patch_spec(json!({"providerIDList": Some(&nodes).filter(|nodes| !nodes.is_empty())})).await?;
            pass.fields.insert("replicas".to_owned(), json!(nodes.len()));
            if !outputs.has_all_nodes() {
                pass.requeue_after = pass.requeue_after.min(LOOK_AGAIN);
            }
        }
        if outputs.ready {
            is_provisioned = true;
            // CAPZ's, and no longer true.
            pass.fields.retain(|field, _| !["errorReason", "errorMessage"].contains(&field.as_str()));
        }
    }
    // It never goes back: while it is false, Cluster API takes no new node and lets go of no old one.
    pass.fields.insert("ready".to_owned(), json!(is_provisioned));
    pass.fields.insert("initialization".to_owned(), json!({"provisioned": is_provisioned}));
    match outputs.zip(machine_pool) {
        Some((outputs, machine_pool)) => follow_autoscaler(object, machine_pool, &outputs).await,
        None => Ok(()),
    }
}

/// Replacing the object drops its list, of which Cluster API has a copy.
fn known_nodes(object: &Object, machine_pool: &CoreObject) -> Vec<String> {
    let list = |spec: &Value| serde_json::from_value(spec["providerIDList"].clone()).ok();
    list(&object.json().data["spec"]).or_else(|| list(&machine_pool.json()["spec"])).unwrap_or_default()
}

/// With a valid spec or none, nothing else makes a pool's delete invalid.
fn explain_last_system_pool(pass: &mut Pass<'_, AgentPoolScope>) {
    let mut errors = pass.report.filter(|_| pass.error.is_none()).into_iter().flat_map(|report| report.errors());
    if let Some(refusal) = errors.find(|error| error.kind() == ErrorKind::InvalidSpec) {
        let held = Blocked::new(Cause::LastSystemPool, format!("{}, or delete the Cluster", refusal.message()));
        pass.conditions.set(held.condition(ConditionType::AGENT_POOLS_READY, Timestamp::now()));
    }
}

/// While an autoscaler has the count, the MachinePool says so and shows it.
async fn follow_autoscaler(object: &Object, machine_pool: &CoreObject, outputs: &AgentPoolOutputs) -> Result<()> {
    let metadata = &machine_pool.json()["metadata"];
    let manager = metadata["annotations"][MANAGED_BY].as_str().filter(|manager| *manager != "false");
    let wants_autoscaling = object.json().data["spec"]["scaling"].is_object();
    let annotation = match (wants_autoscaling, outputs.autoscaled, manager) {
        (true, Some(true), None) => Some(BY_AKS),
        (false, Some(false), Some(BY_AKS)) => None,
        // The spec has left the autoscaler, and `replicas` may already be what the user wants.
        (false, _, Some(BY_AKS)) | (_, _, None) => return Ok(()),
        (_, _, Some(_)) => {
            let Some(count) = outputs.count.filter(|_| outputs.ready) else { return Ok(()) };
            return machine_pool.write_replicas(object, count).await;
        }
    };
    // The change wakes this pool again.
    let resource = CoreKind::MachinePool.resource();
    let api = Api::<DynamicObject>::namespaced_with(object.client().clone(), object.namespace(), &resource);
    let patch = Patch::Merge(json!({"metadata": {"annotations": {MANAGED_BY: annotation}}}));
    let params = patch_params();
    api.patch(metadata["name"].as_str().unwrap_or_default(), &params, &patch).await.map(drop).map_err(kube_error)
}
