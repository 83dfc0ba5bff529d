//! Cluster API's own objects, and what its contract says about owners, pausing and moving.
//!
//! Every reference here is followed within the namespace of the object that is being reconciled.
//!
//! <https://cluster-api.sigs.k8s.io/developer/providers/contracts/overview>

use capz::{Result, manifest::ObjectName};
use capz_kube::{Object, Watch, kube_error};
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, ListParams, ObjectMeta, Patch};
use serde_json::{Value, json};

const GROUP: &str = "cluster.x-k8s.io";
const MAX_LABEL_VALUE_CHARS: usize = 63;
pub(crate) const CLUSTER_NAME_LABEL: &str = "cluster.x-k8s.io/cluster-name";
pub(crate) const WATCH_FILTER_LABEL: &str = "cluster.x-k8s.io/watch-filter";
pub(crate) const MANAGED_BY_ANNOTATION: &str = "cluster.x-k8s.io/managed-by";
/// `clusterctl move` waits until no object has it, so it copies no State that a pass is still writing.
pub(crate) const BLOCK_MOVE_ANNOTATION: &str = "clusterctl.cluster.x-k8s.io/block-move";
pub(crate) const PAUSED_ANNOTATION: &str = "cluster.x-k8s.io/paused";

/// The kinds that own ours.
#[derive(Clone, Copy, Debug)]
pub(crate) enum CoreKind {
    Cluster,
    Machine,
    MachinePool,
}

impl CoreKind {
    fn name(self) -> &'static str {
        match self {
            Self::Cluster => "Cluster",
            Self::Machine => "Machine",
            Self::MachinePool => "MachinePool",
        }
    }

    pub(crate) fn resource(self) -> ApiResource {
        ApiResource::from_gvk(&GroupVersionKind::gvk(GROUP, "v1beta2", self.name()))
    }

    /// Leaves out most of the status, which changes all the time.
    pub(crate) fn watch(self) -> Watch {
        let paused = "/metadata/annotations/cluster.x-k8s.io~1paused";
        let adopt = "/metadata/annotations/capz-rs~1adopt";
        let fields: &[&str] = match self {
            Self::Cluster => &[
                "/spec",
                paused,
                adopt,
                "/metadata/deletionTimestamp",
                "/status/initialization/infrastructureProvisioned",
            ],
            Self::Machine => &["/spec", paused, "/metadata/labels"],
            Self::MachinePool => &["/spec", "/metadata/annotations"],
        };
        Watch::fields(self.resource(), fields)
    }

    /// The name in an object's owner reference to this kind.
    pub(crate) fn owner_of(self, metadata: &ObjectMeta) -> Option<&str> {
        let mut owners = metadata.owner_references.iter().flatten();
        let owner = owners.find(|it| it.kind == self.name() && it.api_version.split('/').next() == Some(GROUP))?;
        Some(&owner.name)
    }

    pub(crate) async fn get(self, reader: &Object, name: Option<&str>) -> Result<Option<CoreObject>> {
        let Some(name) = name else { return Ok(None) };
        Ok(neighbour(reader, &self.resource(), name).await?.map(CoreObject::new))
    }
}

/// A Cluster, a Machine or a MachinePool.
pub(crate) struct CoreObject(Value);

impl CoreObject {
    fn new(mut found: DynamicObject) -> Self {
        // Moved, since serialising it would copy all of its status.
        let data = std::mem::replace(&mut found.data, json!({}));
        let fields = [json!(found), data].into_iter().filter_map(|part| match part {
            Value::Object(fields) => Some(fields),
            _ => None,
        });
        Self(fields.flatten().collect())
    }

    pub(crate) fn json(&self) -> &Value {
        &self.0
    }

    fn text(&self, pointer: &str) -> Option<&str> {
        self.0.pointer(pointer)?.as_str().filter(|text| !text.is_empty())
    }

    /// The name in its `infrastructureRef`, if that is to `kind`.
    pub(crate) fn infrastructure(&self, kind: &str) -> Option<&str> {
        self.of_machine("infrastructureRef/name").filter(|_| self.of_machine("infrastructureRef/kind") == Some(kind))
    }

    /// The name in a Cluster's `controlPlaneRef`, if that is to `kind`.
    pub(crate) fn control_plane(&self, kind: &str) -> Option<&str> {
        self.text("/spec/controlPlaneRef/name").filter(|_| self.text("/spec/controlPlaneRef/kind") == Some(kind))
    }

    /// A field of its spec, which a MachinePool has in its template.
    fn of_machine(&self, field: &str) -> Option<&str> {
        self.text(&format!("/spec/{field}")).or_else(|| self.text(&format!("/spec/template/spec/{field}")))
    }

    /// Gives a MachinePool the count that an autoscaler has set in Azure, unless it has been edited since it was read.
    pub(crate) async fn write_replicas(&self, writer: &Object, count: u32) -> Result<()> {
        if self.0["spec"]["replicas"] == count {
            return Ok(());
        }
        let api = Api::<DynamicObject>::namespaced_with(
            writer.client().clone(),
            writer.namespace(),
            &CoreKind::MachinePool.resource(),
        );
        let name = self.text("/metadata/name").unwrap_or_default();
        // Its status changes all the time, so the version from the start of the pass would seldom hold.
        let current = json!(api.get_metadata(name).await.map_err(kube_error)?.metadata);
        if ["uid", "generation", "annotations"].iter().any(|field| current[field] != self.0["metadata"][field]) {
            return Ok(());
        }
        let patch = json!({"metadata": {"resourceVersion": current["resourceVersion"]}, "spec": {"replicas": count}});
        let params = crate::patch_params();
        api.patch(name, &params, &Patch::Merge(patch)).await.map(drop).map_err(kube_error)
    }

    pub(crate) fn is_infrastructure_provisioned(&self) -> bool {
        self.0["status"]["initialization"]["infrastructureProvisioned"] == true
    }

    pub(crate) fn cluster_name(&self) -> Option<&str> {
        self.text("/spec/clusterName")
    }

    pub(crate) fn bootstrap_secret_name(&self) -> Option<&str> {
        self.of_machine("bootstrap/dataSecretName")
    }

    fn is_paused(&self) -> bool {
        self.0["spec"]["paused"] == true || self.0["metadata"]["annotations"].get(PAUSED_ANNOTATION).is_some()
    }
}

/// Why nothing may be done to an object, not even a delete. A Cluster's annotation pauses its machines too.
pub(crate) fn pause<'a>(object: &Object, owners: impl IntoIterator<Item = &'a CoreObject>) -> Option<String> {
    if object.annotation(PAUSED_ANNOTATION).is_some() {
        return Some(format!("it has the annotation {PAUSED_ANNOTATION}"));
    }
    let paused = owners.into_iter().find(|owner| owner.is_paused())?;
    Some(format!("its {} is paused", paused.text("/kind").unwrap_or("owner")))
}

/// The Cluster that an AzureCluster belongs to. Its label outlasts a delete that orphans it.
pub(crate) fn cluster_name_of(metadata: &ObjectMeta) -> Option<&str> {
    let label = || Some(metadata.labels.as_ref()?.get(CLUSTER_NAME_LABEL)?.as_str());
    CoreKind::Cluster.owner_of(metadata).or_else(label)
}

/// An object in the reader's namespace. What is not a name finds nothing, and never becomes part of a URL.
pub(crate) async fn neighbour(reader: &Object, resource: &ApiResource, name: &str) -> Result<Option<DynamicObject>> {
    if is_name(name) { reader.get(resource, reader.namespace(), name).await } else { Ok(None) }
}

/// Selects the objects of a cluster, unless no label can hold its name.
pub(crate) fn members_of(cluster_name: &str) -> Option<ListParams> {
    is_label_value(cluster_name).then(|| ListParams::default().labels(&format!("{CLUSTER_NAME_LABEL}={cluster_name}")))
}

/// Anything else would change the meaning of a selector that it went into.
pub(crate) fn is_label_value(text: &str) -> bool {
    let is_edge = |c: char| c.is_ascii_alphanumeric();
    text.len() <= MAX_LABEL_VALUE_CHARS
        && text.starts_with(is_edge)
        && text.ends_with(is_edge)
        && text.chars().all(|c| is_edge(c) || "-_.".contains(c))
}

pub(crate) fn is_name(text: &str) -> bool {
    ObjectName::check_part(text, "a name").is_ok()
}

pub(crate) fn condition<'a>(status: &'a Value, kind: &str) -> Option<&'a Value> {
    status["conditions"].as_array()?.iter().find(|it| it["type"] == kind)
}

pub(crate) fn has_finalizer(metadata: &ObjectMeta, finalizer: &str) -> bool {
    metadata.finalizers.iter().flatten().any(|it| it == finalizer)
}
