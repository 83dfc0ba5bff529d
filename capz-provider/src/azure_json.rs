//! The Secret `{name}-azure-json`, from which a bootstrap provider gives each node its cloud provider's settings.

use std::collections::BTreeMap;

use capz::{
    Result, Timestamp,
    azure_json::{AzureJson, NodeIdentity},
    cluster::ClusterScope,
    conditions::{Condition, ConditionType, Conditions, Reason},
    machine::{UserAssignedIdentity, VmIdentity},
};
use capz_kube::{Object, kube_error};
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{
    Api, ResourceExt,
    api::{ObjectMeta, Patch, PatchParams},
};
use serde_json::json;

use crate::{
    azure::Azure,
    blocked::{Blocked, Cause, OrBlocked},
    cluster_api::is_name,
    identity::{Session, SharedSecret},
};

/// The value of the label, whose key is the cluster's name, that makes a Secret ours.
const OWNED: &str = "owned";

pub(crate) fn condition_type() -> ConditionType {
    ConditionType::new("AzureJSONReady")
}

/// The Secret of one machine, pool or template.
pub(crate) struct AzureJsonSecret<'a> {
    pub(crate) azure: &'a Azure,
    pub(crate) session: &'a Session,
    pub(crate) cluster: &'a ClusterScope,
    pub(crate) identity: Option<VmIdentity>,
    pub(crate) user_assigned: &'a [UserAssignedIdentity],
}

impl AzureJsonSecret<'_> {
    /// Brings the Secret of `owner` up to date, and says how that went.
    pub(crate) async fn write(&self, owner: &Object, before: &Conditions) -> Condition {
        self.try_write(owner).await.unwrap_or_else(|blocked| blocked.condition_unless_passing(condition_type(), before))
    }

    async fn try_write(&self, owner: &Object) -> OrBlocked<Condition> {
        let (name, met) = (secret_name(owner.name()), Condition::met(condition_type(), Timestamp::now()));
        let mut existing = owner.secret(owner.namespace(), &name).await?;
        if existing.as_ref().is_some_and(|it| it.labels().get(self.cluster.name()).is_none_or(|value| value != OWNED)) {
            let message =
                format!("the Secret {name} lacks the label {}={OWNED}, so it is left alone", self.cluster.name());
            return Ok(met.with_reason(Reason::UNMANAGED).with_message(message));
        }
        if let Some(orphan) = existing.as_mut().filter(|it| it.owner_references().is_empty()) {
            *orphan = adopt(owner, orphan).await?;
        }
        self.azure.simulate_vm_identities(self.user_assigned, self.cluster.location());
        let of_vm = NodeIdentity::of_vm(self.session.reconciler_with_listings(), self.identity, self.user_assigned);
        let identity = match of_vm.await? {
            Some(identity) => identity,
            None => self.clusters_identity(owner.namespace())?,
        };
        let json = AzureJson::new(self.cluster, &self.session.tenant_id, &identity);
        let data = json
            .entries()
            .map(|(key, text)| (key.to_owned(), ByteString(text.expose_str().unwrap_or_default().into())));
        let labels = BTreeMap::from([(self.cluster.name().to_owned(), OWNED.to_owned())]);
        let metadata = ObjectMeta { name: Some(name), labels: Some(labels), ..ObjectMeta::default() };
        owner.put_secret_over(existing, Secret { metadata, data: Some(data.into()), ..Secret::default() }).await?;
        Ok(met)
    }

    /// Why the `template` that `machine` was cloned from has no Secret, if that is what holds up its bootstrap data.
    pub(crate) async fn obstacle(&self, machine: &Object, template: &str) -> Result<Option<Condition>> {
        let has_own_identity = self.identity.is_some_and(|identity| identity != VmIdentity::None);
        let refusal =
            self.clusters_identity(machine.namespace()).err().filter(|_| !has_own_identity && is_name(template));
        let Some(refusal) = refusal else { return Ok(None) };
        let is_missing = machine.secret(machine.namespace(), &secret_name(template)).await?.is_none();
        Ok(is_missing.then(|| refusal.condition(condition_type(), Timestamp::now())))
    }

    /// What a node with no identity of its own signs in as.
    fn clusters_identity(&self, namespace: &str) -> OrBlocked<NodeIdentity> {
        let client_id = self.session.client_id.clone();
        match self.session.secret_for(namespace) {
            SharedSecret::Allowed(secret) => {
                Ok(NodeIdentity::ServicePrincipal { client_id, client_secret: secret.clone() })
            }
            SharedSecret::None => Ok(NodeIdentity::ClientIdOnly { client_id }),
            SharedSecret::InAnotherNamespace => {
                let message = format!(
                    "spec.identity: the machine needs a VM identity, UserAssigned or SystemAssigned, since azure.json \
                     never holds the secret of AzureClusterIdentity {}, which is in another namespace",
                    self.session.name
                );
                Err(Blocked::new(Cause::VMIdentityRequired, message))
            }
        }
    }
}

/// A restore from a backup can drop owner references, and the label says that the Secret is ours all the same.
async fn adopt(owner: &Object, secret: &Secret) -> Result<Secret> {
    let (types, metadata) = (owner.json().types.clone().unwrap_or_default(), owner.metadata());
    let reference =
        json!({"apiVersion": types.api_version, "kind": types.kind, "name": metadata.name, "uid": metadata.uid});
    let patch = json!({"metadata": {"resourceVersion": secret.resource_version(), "ownerReferences": [reference]}});
    let secrets = Api::<Secret>::namespaced(owner.client().clone(), owner.namespace());
    secrets.patch(&secret.name_any(), &PatchParams::default(), &Patch::Merge(patch)).await.map_err(kube_error)
}

fn secret_name(owner: &str) -> String {
    format!("{owner}-azure-json")
}
