//! One pass over one object, of any kind.

use capz::{BlockedScope, Error, ErrorKind, Report, Result, Scope, Store};
use kube::{api::DynamicObject, runtime::controller::Action};

use crate::{
    controller::Context,
    kinds::Kind,
    object::Object,
    status::{self, Status},
};

pub(crate) async fn reconcile<K: Kind>(cached: &DynamicObject, context: &Context) -> Result<Action> {
    // The cache can be behind our own last save, and an old State would forget an operation.
    let object = Object::fetch(&context.client, K::resource(), cached).await?;
    let Some(mut object) = object.filter(|object| !object.is_paused()) else { return Ok(Action::await_change()) };
    match (object.is_deleting(), object.has_finalizer()) {
        (true, false) => return Ok(Action::await_change()),
        (false, false) => object.add_finalizer().await?,
        (_, true) => {}
    }

    let before = object.status();
    // A bad edit must not keep the object from being deleted.
    let spec = before.accepted_spec.as_ref().filter(|_| object.is_deleting()).unwrap_or(object.spec()).clone();
    let scope = async { K::parse(&spec)?.scope(&object, context).await }.await;
    let report = match &scope {
        Ok(scope) => pass(scope, &mut object, context).await,
        Err(error) if object.is_deleting() && never_began(error, &before, &mut object).await? => {
            return object.remove_finalizer().await.map(|()| Action::await_change());
        }
        Err(error) => pass(&BlockedScope::new(object.owner(&object.name()), error.clone()), &mut object, context).await,
    };

    let mut after = before.after(&report, spec, &mut object).await;
    if let Ok(scope) = &scope {
        after.take_outputs(K::outputs(scope, &report), &report);
        if after.conditions.is_ready() && !object.is_deleting() {
            K::publish(scope, &object, context).await.unwrap_or_else(|error| after.fail(&error, &report));
        }
    }
    after.settle(&before);
    if after != before {
        object.write_status(&after).await?;
        status::announce(&before, &after, &report, &object, &context.recorder).await;
    }

    if object.is_deleting() && report.is_done() {
        return object.remove_finalizer().await.map(|()| Action::await_change());
    }
    Ok(Action::requeue(after.requeue_after(&report)))
}

async fn pass(scope: &dyn Scope, object: &mut Object, context: &Context) -> Report {
    if object.is_deleting() {
        context.reconciler.delete(scope, object).await
    } else {
        context.reconciler.apply(scope, object).await
    }
}

/// Whether the object has been invalid or waiting all along, so that Azure holds nothing of it.
async fn never_began(error: &Error, status: &Status, object: &mut Object) -> Result<bool> {
    Ok(matches!(error.kind(), ErrorKind::InvalidSpec | ErrorKind::Unfinished)
        && status.accepted_spec.is_none()
        && object.load().await?.is_empty())
}
