//! Reads and writes of other objects.

use capz_async::{Error, ErrorKind, Result};
use k8s_openapi::api::core::v1::Secret;
use kube::{
    Api, Resource, ResourceExt,
    api::{ApiResource, DynamicObject, ListParams, Patch, PostParams},
};
use serde_json::json;

use super::{Object, Part, Whole, api, write::would_change};
use crate::kube_error;

impl Object {
    /// Reads another object, without its `managedFields`, from the API server or a [cached](crate::Watch::cached) watch.
    /// The namespace of a cluster-scoped one is `""`.
    ///
    /// If its kind is [watched](crate::Watch), this object gets a pass when that one next appears, changes or goes.
    pub async fn get(&self, resource: &ApiResource, namespace: &str, name: &str) -> Result<Option<DynamicObject>> {
        check_names(resource, namespace, name)?;
        self.reads.note(resource, namespace, name);
        let found = self.read(resource, namespace, name).await?;
        self.check_read(resource, &found).map(|()| found)
    }

    /// Lists objects of this one's namespace. If their kind is watched, a change of one that has the first `key=value`
    /// label of `params` wakes this one.
    pub async fn list(&self, resource: &ApiResource, params: &ListParams) -> Result<Vec<DynamicObject>> {
        self.reads.note_list(resource, self.namespace(), params.label_selector.as_deref().unwrap_or_default());
        let listed = api::<Whole>(&self.client, resource, self.namespace()).list(params).await.map_err(kube_error)?;
        let listed: Vec<_> = listed.into_iter().map(|object| object.0).collect();
        self.check_read(resource, &listed).map(|()| listed)
    }

    /// [`get`](Self::get), for a Secret.
    pub async fn secret(&self, namespace: &str, name: &str) -> Result<Option<Secret>> {
        let Some(found) = self.get(&ApiResource::erase::<Secret>(&()), namespace, name).await? else { return Ok(None) };
        // The parser's own words could quote the data.
        let unreadable =
            |_| Error::new(ErrorKind::InvalidResponse, format!("Secret {namespace}/{name} cannot be read"));
        Ok(Some(Secret { metadata: found.metadata, ..serde_json::from_value(found.data).map_err(unreadable)? }))
    }

    /// Whether `dependent` has an owner reference to it. That goes by name, since a restore gives the owner a new UID.
    pub(crate) fn owns(&self, dependent: &kube::api::ObjectMeta) -> bool {
        dependent.owner_references.iter().flatten().any(|it| it.kind == self.resource.kind && it.name == self.name())
    }

    /// Creates the Secret in this object's namespace and as its dependent, or sets its `data`, labels and
    /// `capz-rs/` annotations.
    ///
    /// One that has no owner reference to this kind and name is left as it is, and the error's kind is
    /// [`NotOwned`](ErrorKind::NotOwned).
    pub async fn put_secret(&self, secret: Secret) -> Result<()> {
        let stored = self.secret(self.namespace(), &secret.name_any()).await?;
        self.put_secret_over(stored, secret).await
    }

    /// [`put_secret`](Self::put_secret), where this pass has [read](Self::secret) what is `stored`. It fails if that has
    /// changed since.
    pub async fn put_secret_over(&self, stored: Option<Secret>, mut secret: Secret) -> Result<()> {
        for (key, text) in secret.string_data.take().into_iter().flatten() {
            secret.data.get_or_insert_default().insert(key, k8s_openapi::ByteString(text.into_bytes()));
        }
        let (name, secrets) = (secret.name_any(), Api::<Secret>::namespaced(self.client.clone(), self.namespace()));
        let Some(stored) = stored else {
            self.confirm_cached_reads().await?;
            secret.metadata.namespace = None;
            secret.owner_references_mut().extend(self.found.owner_ref(&self.resource));
            let params = PostParams { field_manager: self.begin_write(Part::Secret).field_manager, dry_run: false };
            return secrets.create(&params, &secret).await.map(drop).map_err(kube_error);
        };
        if !self.owns(&stored.metadata) {
            let message = format!("Secret {name} exists and is not this {}'s", self.resource.kind);
            return Err(Error::new(ErrorKind::NotOwned, message));
        }
        let mut patch = json!({
            "metadata": {"resourceVersion": stored.resource_version(), "labels": secret.labels(), "annotations": secret.annotations()},
            "data": secret.data.clone().unwrap_or_default(),
        });
        for key in stored.data.iter().flatten().map(|(key, _)| key) {
            patch["data"][key] = patch["data"][key].take();
        }
        for key in stored.annotations().keys().filter(|key| key.starts_with("capz-rs/")) {
            patch["metadata"]["annotations"][key] = json!(secret.annotations().get(key));
        }
        if would_change(&json!(stored), &patch) {
            self.confirm_cached_reads().await?;
            secrets.patch(&name, &self.begin_write(Part::Secret), &Patch::Merge(patch)).await.map_err(kube_error)?;
        }
        Ok(())
    }
}

/// Names come from specs and go into a URL, where a `/` would reach into another namespace.
fn check_names(resource: &ApiResource, namespace: &str, name: &str) -> Result<()> {
    let is_plain =
        |text: &str| !text.starts_with('.') && text.chars().all(|c| c.is_ascii_alphanumeric() || "-._:".contains(c));
    if !name.is_empty() && is_plain(name) && is_plain(namespace) {
        return Ok(());
    }
    Err(Error::new(
        ErrorKind::InvalidSpec,
        format!("no {} can be named {name:?} in the namespace {namespace:?}", resource.kind),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_namespace() {
        let secrets = ApiResource::erase::<Secret>(&());
        assert!(check_names(&secrets, "team-a", "demo.join-1").is_ok());
        for (namespace, name) in [("a", "../../b/secrets/x"), ("a", ""), ("a", ".."), ("a", "x?watch=1"), ("a/b", "x")]
        {
            assert!(check_names(&secrets, namespace, name).is_err(), "{namespace} {name}");
        }
    }
}
