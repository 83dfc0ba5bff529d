//! An object of any kind, as the API server had it, and the writes that a migration makes to one.

use std::fmt;

use anyhow::{Context, Result};
use capz_kube::kube_error;
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DeleteParams, DynamicObject, ListParams, Patch, PostParams, Preconditions},
};
use serde_json::{Value, json};

use crate::{NAME, patch_params};

const PAGE: u32 = 500;

/// Each write fails if the object has changed since it was read, and its step is then taken again.
#[derive(Clone)]
pub(super) struct Stored {
    client: Client,
    pub(super) resource: ApiResource,
    pub(super) object: DynamicObject,
}

impl Stored {
    /// In every namespace. A kind that is not installed has none.
    pub(super) async fn list(client: &Client, resource: &ApiResource, params: ListParams) -> Result<Vec<Self>> {
        let (api, mut params, mut all) = (Api::all_with(client.clone(), resource), params.limit(PAGE), Vec::new());
        loop {
            let page = match api.list(&params).await {
                Err(kube::Error::Api(status)) if status.code == 404 => return Ok(Vec::new()),
                page => page.map_err(kube_error).with_context(|| format!("cannot list {}", resource.plural))?,
            };
            all.extend(page.items.into_iter().map(|object| Self::new(client, resource, object)));
            match page.metadata.continue_.filter(|token| !token.is_empty()) {
                Some(token) => params = params.continue_token(&token),
                None => return Ok(all),
            }
        }
    }

    /// Of a kind with no namespace, and with their metadata alone.
    pub(super) async fn list_metadata(client: &Client, resource: &ApiResource) -> Result<Vec<Self>> {
        let listed =
            Api::<DynamicObject>::all_with(client.clone(), resource).list_metadata(&ListParams::default()).await;
        let listed = listed.map_err(kube_error).with_context(|| format!("cannot list {}", resource.plural))?;
        let bare = |metadata| DynamicObject { types: None, metadata, data: Value::Null };
        Ok(listed.into_iter().map(|it| Self::new(client, resource, bare(it.metadata))).collect())
    }

    /// The whole of it, as it is now.
    pub(super) async fn reread(&self) -> Result<Self> {
        let object = self.api().get(self.name()).await.map_err(kube_error).with_context(|| self.to_string())?;
        Ok(Self::new(&self.client, &self.resource, object))
    }

    pub(super) fn new(client: &Client, resource: &ApiResource, object: DynamicObject) -> Self {
        Self { client: client.clone(), resource: resource.clone(), object }
    }

    pub(super) fn kind(&self) -> &str {
        &self.resource.kind
    }

    pub(super) fn name(&self) -> &str {
        self.object.metadata.name.as_deref().unwrap_or_default()
    }

    pub(super) fn namespace(&self) -> &str {
        self.object.metadata.namespace.as_deref().unwrap_or_default()
    }

    pub(super) fn annotation(&self, key: &str) -> Option<&str> {
        self.object.annotations().get(key).map(String::as_str)
    }

    pub(super) fn label(&self, key: &str) -> Option<&str> {
        self.object.labels().get(key).map(String::as_str)
    }

    pub(super) fn spec(&self) -> &Value {
        &self.object.data["spec"]
    }

    pub(super) fn status(&self) -> &Value {
        &self.object.data["status"]
    }

    pub(super) fn is_deleting(&self) -> bool {
        self.object.metadata.deletion_timestamp.is_some()
    }

    /// A JSON merge patch.
    pub(super) async fn merge(&self, patch: Value) -> Result<()> {
        self.written(self.api().patch(self.name(), &patch_params(), &self.conditional(patch)).await)
    }

    pub(super) async fn merge_status(&self, status: Value) -> Result<()> {
        let patch = self.conditional(json!({"status": status}));
        self.written(self.api().patch_status(self.name(), &patch_params(), &patch).await)
    }

    /// A null removes its annotation.
    pub(super) async fn annotate(&self, annotations: Value) -> Result<()> {
        self.merge(json!({"metadata": {"annotations": annotations}})).await
    }

    pub(super) async fn replace(&self, with: &DynamicObject) -> Result<()> {
        self.written(self.api().replace(self.name(), &post_params(), with).await)
    }

    /// Creates the object as it is here, unless one of its name exists.
    pub(super) async fn create(&self) -> Result<()> {
        match self.api().create(&post_params(), &self.object).await {
            Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(()),
            created => created.map(drop).map_err(kube_error).with_context(|| self.to_string()),
        }
    }

    pub(super) async fn delete(&self) -> Result<()> {
        let unchanged = Preconditions { uid: self.object.uid(), resource_version: self.object.resource_version() };
        self.written(self.api().delete(self.name(), &DeleteParams::background().preconditions(unchanged)).await)
    }

    fn conditional(&self, mut patch: Value) -> Patch<Value> {
        patch["metadata"]["resourceVersion"] = json!(self.object.resource_version());
        Patch::Merge(patch)
    }

    /// What has changed or gone holds up no other object: the next survey shows what is left to do.
    fn written<T>(&self, result: kube::Result<T>) -> Result<()> {
        match result {
            Err(kube::Error::Api(status)) if status.is_conflict() || status.is_not_found() => Ok(()),
            result => result.map(drop).map_err(kube_error).with_context(|| self.to_string()),
        }
    }

    fn api(&self) -> Api<DynamicObject> {
        match self.namespace() {
            "" => Api::all_with(self.client.clone(), &self.resource),
            namespace => Api::namespaced_with(self.client.clone(), namespace, &self.resource),
        }
    }
}

impl fmt::Display for Stored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace() {
            "" => write!(f, "{} {}", self.kind(), self.name()),
            namespace => write!(f, "{} {namespace}/{}", self.kind(), self.name()),
        }
    }
}

fn post_params() -> PostParams {
    PostParams { field_manager: Some(NAME.into()), dry_run: false }
}

/// CAPZ stores an unset string as `""`.
pub(super) fn is_blank(text: &Value) -> bool {
    text.as_str().is_none_or(str::is_empty)
}

/// Names the first, and counts the rest.
pub(super) fn some_of<T: fmt::Display>(all: impl IntoIterator<Item = T>) -> Option<String> {
    let mut all = all.into_iter();
    let first = all.next()?;
    Some(match all.count() {
        0 => first.to_string(),
        more => format!("{first} and {more} more"),
    })
}
