//! Keeps an identity until those who need it to delete their resources have gone.

use std::time::Duration;

use capz::{Error, ErrorKind, Result};
use capz_kube::{Object, kube_error};
use kube::{
    Api, Client,
    api::{DynamicObject, ObjectMeta, Patch},
};
use serde_json::json;
use sha2::{Digest, Sha224};
use tokio::{sync::Mutex, time::timeout};

use super::{IdentityName, Session, resource};
use crate::{cluster_api::has_finalizer, patch_params};

/// The identity that an object last acted as: the one to release, and to delete with if nothing names another.
pub(crate) const IDENTITY_ANNOTATION: &str = "capz-rs/identity";
/// Many clusters can share an identity, and all write the same list.
const PATCH_ATTEMPTS: usize = 8;
/// Passes take turns at that, or most of their writes would be refused as conflicts. One that hangs is not waited for.
static EDITING: Mutex<()> = Mutex::const_new(());
const LONGEST_TURN: Duration = Duration::from_secs(5);

/// The finalizer that one object puts on its identity, in CAPZ's form.
pub(crate) struct Hold {
    finalizer: String,
    /// What CAPZ wrote before names became too long for it.
    old_form: String,
}

impl Hold {
    /// `prefix` is the object's own finalizer.
    pub(crate) fn of(user: &Object, prefix: &str) -> Self {
        Self::named(prefix, user.namespace(), user.name())
    }

    pub(super) fn named(prefix: &str, namespace: &str, name: &str) -> Self {
        let user = format!("{namespace}-{name}");
        let hash: String = Sha224::digest(&user).iter().map(|byte| format!("{byte:02x}")).collect();
        Self { finalizer: format!("{prefix}/{hash}"), old_form: format!("{prefix}/{user}") }
    }

    /// Whether `finalizer` is this one, in either form.
    pub(super) fn is(&self, finalizer: &str) -> bool {
        finalizer == self.finalizer || finalizer == self.old_form
    }

    /// Puts it on the identity. One that is being deleted takes no more, and could go with resources still in Azure.
    pub(crate) async fn take(&self, user: &Object, session: &Session) -> Result<()> {
        let has = |finalizer| has_finalizer(&session.metadata, finalizer);
        let is_going = session.metadata.deletion_timestamp.is_some();
        match (has(&self.finalizer), has(&self.old_form)) {
            (true, false) => Ok(()),
            _ if user.is_deleting() => Ok(()),
            (false, false) if is_going => {
                let message = format!("AzureClusterIdentity {} is being deleted: name another", session.name);
                Err(Error::new(ErrorKind::Other, message))
            }
            _ if is_going => Ok(()),
            _ => self.replace(user, &session.name, Some(&self.finalizer)).await,
        }
    }

    /// Replaces both forms with `wanted`.
    async fn replace(&self, user: &Object, identity: &IdentityName, wanted: Option<&String>) -> Result<()> {
        edit_finalizers(user.client(), identity, |found| {
            found.finalizers.iter().flatten().filter(|it| !self.is(it)).chain(wanted).cloned().collect()
        })
        .await
    }

    async fn release(&self, user: &Object, identity: &IdentityName) -> Result<()> {
        match self.replace(user, identity, None).await {
            // Then it was never taken either.
            Err(error) if error.kind() == ErrorKind::Forbidden => Ok(()),
            released => released,
        }
    }

    /// Lets go of every identity that an object, which has nothing left in Azure, may hold.
    pub(crate) async fn release_all(&self, user: &Object, named: Option<&IdentityName>) -> Result<()> {
        let last = IdentityName::last_used_by(user).filter(|last| Some(last) != named);
        for identity in last.iter().chain(named) {
            self.release(user, identity).await?;
        }
        Ok(())
    }

    /// Notes the identity that is in use, and lets go of the one that it has replaced.
    pub(crate) async fn follow(&self, user: &mut Object, session: &Session) -> Result<()> {
        if let Some(former) = IdentityName::last_used_by(user).filter(|last| *last != session.name) {
            self.release(user, &former).await?;
        }
        user.set_annotation(IDENTITY_ANNOTATION, Some(&session.name.to_string())).await
    }
}

/// Gives the identity the finalizers that `wanted` makes of its metadata, if they differ.
pub(super) async fn edit_finalizers(
    client: &Client,
    identity: &IdentityName,
    wanted: impl Fn(&ObjectMeta) -> Vec<String>,
) -> Result<()> {
    let api = Api::<DynamicObject>::namespaced_with(client.clone(), &identity.namespace, &resource());
    let params = patch_params();
    let _turn = timeout(LONGEST_TURN, EDITING.lock()).await;
    for _ in 0..PATCH_ATTEMPTS {
        let Some(found) = api.get_metadata_opt(&identity.name).await.map_err(kube_error)? else { return Ok(()) };
        let finalizers = wanted(&found.metadata);
        if finalizers == found.metadata.finalizers.unwrap_or_default() {
            return Ok(());
        }
        let metadata = json!({"resourceVersion": found.metadata.resource_version, "finalizers": finalizers});
        match api.patch(&identity.name, &params, &Patch::Merge(json!({"metadata": metadata}))).await {
            Err(kube::Error::Api(status)) if status.is_conflict() || status.is_not_found() => {}
            patched => return patched.map(drop).map_err(kube_error),
        }
    }
    Err(Error::new(ErrorKind::Conflict, format!("others keep changing AzureClusterIdentity {identity}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_finalizers_are_the_ones_that_capz_stores() {
        let hold = Hold::named("azurecluster.infrastructure.cluster.x-k8s.io", "default", "demo");
        assert_eq!(
            hold.finalizer,
            "azurecluster.infrastructure.cluster.x-k8s.io/9cf0be9bbacdef68854972af79b09a95feb55499e669587c79e7d4c6"
        );
        assert_eq!(hold.old_form, "azurecluster.infrastructure.cluster.x-k8s.io/default-demo");
    }
}
