//! All that differs from one kind of object to the next.

use std::time::Duration;

use async_trait::async_trait;
use capz_async::{Error, Owner, Policy, Reconciler, RecordedScope, Report, Result, Scope, State};
use capz_conditions::Conditions;
use kube::api::ApiResource;
use serde_json::{Map, Value};

use crate::{Object, Watch};

/// How the objects of one namespaced kind become scopes. [`from_fn`](crate::from_fn) makes one from a function.
///
/// # A pass
///
/// 1. The object is read afresh, and [`admit`](Self::admit) says whether to go on.
/// 2. It gets the [finalizer](Self::finalizer).
/// 3. [`reconciler`](Self::reconciler), on delete [`hold_delete`](Self::hold_delete), and [`scope`](Self::scope) are
///    asked. An error becomes the object's conditions, and nothing is written to Azure. [`Error::unfinished`] reads
///    as a wait, and so does any other error that may pass.
/// 4. The scope is applied or deleted, with its State in the object's annotations.
/// 5. [`after_pass`](Self::after_pass) is called, and the status is replaced if it differs.
/// 6. Once a delete is done, [`after_delete`](Self::after_delete) is called and the finalizer goes.
///
/// A pass may be dropped at any await, so every step must be repeatable.
#[async_trait]
pub trait Kind: Send + Sync + 'static {
    /// What [`admit`](Self::admit) has read, for the later steps of the same pass.
    type Context: Send + Sync;
    /// What an object becomes.
    type Scope: Scope;

    /// The kind. It needs a status subresource that keeps the fields of [`Status`](crate::Status).
    fn resource(&self) -> ApiResource;

    /// Whether the object is this controller's to act on. After an error nothing is written, and it is asked again.
    ///
    /// An object that is being deleted keeps its finalizer until it is active, so do not wait here for what may be
    /// gone for good. The annotation `cluster.x-k8s.io/paused` pauses an active object.
    async fn admit(&self, object: &Object) -> Result<Admission<Self::Context>>;

    /// The reconciler that acts for the object. Its policy for the scope is replaced with [`policy`](Self::policy).
    async fn reconciler(&self, object: &Object, context: &Self::Context) -> Result<Reconciler>;

    /// What the object wants of Azure.
    ///
    /// On delete, if the spec is invalid or what it needs is missing or awaited, [`recorded_scope`](Self::recorded_scope)
    /// takes its place.
    async fn scope(&self, object: &Object, context: &Self::Context, owner: Owner) -> Result<Self::Scope>;

    /// The finalizer's name.
    fn finalizer(&self) -> &str {
        "capz-rs/azure-resources"
    }

    /// Who owns the resources. The ID must be the same in every pass over an object, the last one included.
    fn owner(&self, object: &Object, _context: &Self::Context) -> Owner {
        object.owner(object.name())
    }

    /// What the object may do with resources that are not plainly its own. Its annotations add to this.
    fn policy(&self, _object: &Object, _context: &Self::Context) -> Policy {
        Policy::new()
    }

    /// The other kinds whose changes wake the objects that have [read](Object::get) them.
    fn watches(&self) -> Vec<Watch> {
        Vec::new()
    }

    /// Annotations that are set to `"true"` before the first write, and removed once the object is paused or ignored and
    /// no pass is under way, as `clusterctl.cluster.x-k8s.io/block-move` must be.
    fn annotations_while_active(&self) -> &[&str] {
        &[]
    }

    /// Annotations that only the kind itself [sets](Object::set_annotation). Doing so then causes no further pass.
    fn own_annotations(&self) -> &[&str] {
        &[]
    }

    /// The annotation in which an earlier controller kept the State as JSON. The first pass moves it.
    fn former_state_annotation(&self) -> Option<&str> {
        None
    }

    /// Holds a delete back with an error, such as [`Error::unfinished`] while other objects remain.
    async fn hold_delete(&self, _object: &Object, _context: &Self::Context) -> Result<()> {
        Ok(())
    }

    /// Deletes from the State alone. The default drains nothing: `machine::RecordedMember` does.
    fn recorded_scope(&self, _object: &Object, _context: &Self::Context, owner: Owner) -> Box<dyn Scope> {
        Box::new(RecordedScope::new(owner))
    }

    /// Adds to the status, and writes the spec or other objects. It is called after every pass that was not
    /// [deferred](Report::is_deferred). An error becomes the condition `Published`, and keeps `Ready` from being true.
    async fn after_pass(
        &self,
        _object: &mut Object,
        _context: &Self::Context,
        _pass: &mut Pass<'_, Self::Scope>,
    ) -> Result<()> {
        Ok(())
    }

    /// The last step before the finalizer goes. An error keeps it there.
    async fn after_delete(&self, _object: &Object, _context: &Self::Context) -> Result<()> {
        Ok(())
    }
}

/// What to do with an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Admission<C> {
    /// Reconcile it.
    Active(C),
    /// Do nothing in Azure, not even delete, and give this reason in the condition `Paused`.
    Paused(String),
    /// Leave it alone. One that was active keeps its finalizer and loses the [annotations of
    /// that](Kind::annotations_while_active). If it is then deleted, `Ready` says how to let it go.
    Ignored,
    /// Its resources go with another object's, as an AKS pool goes with its cluster. If it is being deleted, remove
    /// its finalizer and ask Azure nothing.
    Released,
}

/// A pass that has ended, and the status that it is about to write.
#[derive(Debug)]
#[non_exhaustive]
pub struct Pass<'a, S> {
    /// The scope, unless there was none or the delete went by the State alone.
    pub scope: Option<&'a S>,
    /// The report, unless there was no reconciler.
    pub report: Option<&'a Report>,
    /// The reconciler, with the object's policy.
    pub reconciler: Option<&'a Reconciler>,
    /// What kept the pass from running a scope.
    pub error: Option<&'a Error>,
    /// The State. It is empty if it could not be read, or is another object's.
    pub state: &'a State,
    /// The conditions. `Ready` is summarised from them afterwards.
    pub conditions: Conditions,
    /// The stored status, whoever wrote it, without the fields of [`Status`](crate::Status). What is removed here is
    /// removed from the object.
    pub fields: Map<String, Value>,
    /// When the next pass is due. Shorten it for what has to be done sooner.
    pub requeue_after: Duration,
}
