//! Writes to the object itself.

use capz_async::{Error, ErrorKind, Result};
use kube::api::{DynamicObject, Patch, PatchParams};
use serde_json::{Map, Value, json};

use super::{Object, annotation};
use crate::{kube_error, state::STATE};

const ATTEMPTS: usize = 8;

/// What a write is to, as its metric names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    State,
    Metadata,
    Spec,
    Status,
    Secret,
}

impl Object {
    /// Changes the spec by a JSON merge patch.
    pub async fn patch_spec(&mut self, patch: Value) -> Result<()> {
        self.merge(Part::Spec, |_| json!({"spec": patch})).await
    }

    /// Sets annotations and fields of the spec in one write, where they only record what this pass has found, as a
    /// provider ID does. The status then speaks for the new generation too, which saves writing it again.
    pub async fn record_outputs(&mut self, annotations: &[(&str, &str)], spec: Value) -> Result<()> {
        let annotations: Map<_, _> = annotations.iter().map(|(key, value)| ((*key).to_owned(), json!(value))).collect();
        let changes_spec = would_change(&self.latest.data["spec"], &spec);
        let (part, patch) = match changes_spec {
            true => (Part::Spec, json!({"metadata": {"annotations": annotations}, "spec": spec})),
            false => (Part::Metadata, json!({"metadata": {"annotations": annotations}})),
        };
        let mut expected = self.latest.data["spec"].clone();
        apply(&mut expected, &spec);
        let was_current = self.generation == self.latest.metadata.generation;
        self.merge(part, |_| patch.clone()).await?;
        // Somebody else may have edited the spec meanwhile.
        if was_current && self.latest.data["spec"] == expected && self.latest.metadata.deletion_timestamp.is_none() {
            self.generation = self.latest.metadata.generation;
        }
        Ok(())
    }

    /// Sets or removes an annotation.
    pub async fn set_annotation(&mut self, key: &str, value: Option<&str>) -> Result<()> {
        self.merge(Part::Metadata, |_| json!({"metadata": {"annotations": {key: value}}})).await
    }

    /// Replaces the whole status. Nulls are left out, as the API server would drop them.
    pub async fn replace_status(&mut self, mut status: Value) -> Result<()> {
        drop_nulls(&mut status);
        let patch = |latest: &DynamicObject| {
            let operations = json!([
                {"op": "replace", "path": "/metadata/resourceVersion", "value": latest.metadata.resource_version},
                {"op": "add", "path": "/status", "value": status},
            ]);
            let operations = (latest.data["status"] != status).then_some(operations)?;
            serde_json::from_value(operations).ok().map(Patch::Json)
        };
        self.write(Part::Status, patch).await?;
        if self.latest.data["status"] != status {
            tracing::warn!("the CRD prunes or defaults a part of the status, so every pass writes it again");
        }
        Ok(())
    }

    pub(crate) async fn remove_finalizer(&mut self, name: &str) -> Result<()> {
        self.merge(Part::Metadata, |latest| {
            let others: Vec<_> = latest.metadata.finalizers.iter().flatten().filter(|it| *it != name).collect();
            json!({"metadata": {"finalizers": others}})
        })
        .await
    }

    /// Sends the merge patch that `change` makes for the object as it stands.
    pub(crate) async fn merge(&mut self, part: Part, change: impl Fn(&DynamicObject) -> Value) -> Result<()> {
        self.write(part, |latest| {
            let mut patch = change(latest);
            let changes = |(key, patch): (&String, &Value)| match key.as_str() {
                "metadata" => would_change(&json!(latest.metadata), patch),
                _ => would_change(&latest.data[key], patch),
            };
            patch.as_object().is_some_and(|fields| fields.iter().any(changes)).then(|| {
                patch["metadata"]["resourceVersion"] = json!(latest.metadata.resource_version);
                Patch::Merge(patch)
            })
        })
        .await
    }

    /// Every patch is conditional on the `resourceVersion`. An edit that left the State alone is no reason to lose a
    /// save, which may hold the only address of a running operation.
    async fn write(&mut self, part: Part, patch: impl Fn(&DynamicObject) -> Option<Patch<Value>>) -> Result<()> {
        for _ in 0..ATTEMPTS {
            let Some(patch) = patch(&self.latest) else { return Ok(()) };
            let params = self.begin_write(part);
            let written = match part {
                Part::Status => self.api.patch_status(self.name(), &params, &patch).await,
                _ => self.api.patch(self.name(), &params, &patch).await,
            };
            match written {
                Err(kube::Error::Api(status)) if status.is_conflict() => {}
                result => return result.map(|patched| self.keep(patched.0)).map_err(kube_error),
            }
            let current = self.api.get(self.name()).await.map_err(kube_error)?.0;
            let (now, before) = (&current.metadata, &self.latest.metadata);
            if now.uid != before.uid || annotation(now, STATE) != annotation(before, STATE) {
                break;
            }
            (self.latest, self.has_met_edit) = (current, true);
        }
        Err(Error::new(ErrorKind::Conflict, "somebody else changed the object during the pass"))
    }

    fn keep(&mut self, patched: DynamicObject) {
        if annotation(&patched.metadata, STATE) != annotation(&self.latest.metadata, STATE) {
            self.state.take();
        }
        self.latest = patched;
    }

    pub(super) fn begin_write(&self, part: Part) -> PatchParams {
        let part = format!("{part:?}").to_lowercase();
        metrics::counter!("capz_kube_writes_total", "kind" => self.resource.kind.clone(), "part" => part).increment(1);
        PatchParams { field_manager: Some(self.field_manager.clone()), ..Default::default() }
    }
}

/// Whether a merge patch sets or removes anything: <https://www.rfc-editor.org/rfc/rfc7386>.
pub(super) fn would_change(current: &Value, patch: &Value) -> bool {
    match patch {
        Value::Object(fields) if current.is_object() || current.is_null() => {
            fields.iter().any(|(key, value)| would_change(&current[key], value))
        }
        _ => current != patch,
    }
}

/// What a merge patch makes of `value`.
fn apply(value: &mut Value, patch: &Value) {
    let (Value::Object(fields), Value::Object(changes)) = (&mut *value, patch) else { return value.clone_from(patch) };
    for (key, change) in changes {
        match change {
            Value::Null => _ = fields.remove(key),
            _ => apply(fields.entry(key).or_insert(Value::Null), change),
        }
    }
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_merge_patch_changes_only_what_differs() {
        let current = json!({"a": {"b": 1, "list": [1, 2]}, "text": "x"});
        for same in [json!({}), json!({"a": {"b": 1}}), json!({"gone": null}), json!({"gone": {"too": null}})] {
            assert!(!would_change(&current, &same), "{same}");
        }
        for other in [json!({"a": {"b": null}}), json!({"a": {"list": [1]}}), json!({"text": {}}), json!({"c": 0})] {
            assert!(would_change(&current, &other), "{other}");
        }
    }
}
