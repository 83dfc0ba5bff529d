use serde_json::Value;

use crate::{ApiVersion, Context, Descriptor, Desired, ResourceId, ResourceSpec, Result};

/// A spec for any ARM type, from its ID, API version and JSON.
///
/// It gets the same resuming, merging and ownership as the built-in services.
///
/// ```
/// # use capz_async::{GenericResource, ResourceId};
/// # use serde_json::json;
/// # let group = ResourceId::group("00000000-0000-0000-0000-000000000001", "demo")?;
/// let id = group.resource("Microsoft.Storage/storageAccounts", "demologs")?;
/// let body = json!({"location": "westeurope", "kind": "StorageV2", "sku": {"name": "Standard_LRS"}});
/// let account = GenericResource::new(id, "2023-05-01", body).with_rules(|rules| rules.immutable("kind"));
/// # Ok::<(), capz_async::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct GenericResource {
    descriptor: Descriptor,
    desired: Desired,
}

impl GenericResource {
    /// Wants `body` at `id`.
    pub fn new(id: impl Into<ResourceId>, api_version: impl Into<ApiVersion>, body: Value) -> Self {
        Self { descriptor: Descriptor::new(id, api_version), desired: Desired::new(body) }
    }

    /// Refines the [`Descriptor`]: edges, lanes, ownership or removal.
    #[must_use]
    pub fn with_descriptor(self, refine: impl FnOnce(Descriptor) -> Descriptor) -> Self {
        Self { descriptor: refine(self.descriptor), ..self }
    }

    /// Adds merge rules or secrets to the [`Desired`] body.
    #[must_use]
    pub fn with_rules(self, refine: impl FnOnce(Desired) -> Desired) -> Self {
        Self { desired: refine(self.desired), ..self }
    }

    /// The resource.
    pub fn id(&self) -> &ResourceId {
        self.descriptor.id()
    }
}

impl ResourceSpec for GenericResource {
    fn describe(&self) -> Descriptor {
        self.descriptor.clone()
    }

    fn desired(&self, _: &Context<'_>) -> Result<Desired> {
        Ok(self.desired.clone())
    }
}
