//! Takes out of a body what must not be compared or shown.

use std::collections::BTreeSet;

use capz_async::{ResourceId, Secret};
use serde_json::{Map, Value, json};

/// Azure never echoes these. An unattend file holds the password for automatic logon.
const SECRET: &[&str] = &[
    "additionalUnattendContent",
    "adminPassword",
    "configurationProtectedSettings",
    "customData",
    "protectedSettings",
    "secret",
    "serverAppSecret",
    "userData",
];
/// The keys under these are the user's, so they say nothing about their values.
const FREE_FORM: &[&str] = &["config", "configurationSettings", "metadata", "nodeLabels", "settings", "tags"];
const READ_ONLY: &[&str] = &["etag", "provisioningState", "resourceGuid", "systemData"];
const ADDRESS: &[&str] = &["id", "name", "type"];

#[derive(Default)]
pub(super) struct Found {
    /// Each with its path.
    pub(super) secrets: Vec<(String, Secret)>,
    pub(super) upstream: BTreeSet<ResourceId>,
}

/// Leaves in `body` only what can be compared with Azure's. The error is its cause.
pub(super) fn sift(id: &ResourceId, body: &mut Value) -> Result<Found, String> {
    let mut sieve = Sieve { id, resource_type: id.resource_type().to_ascii_lowercase(), found: Found::default() };
    drop_nulls(body);
    if let Value::Object(fields) = body {
        fields.retain(|name, _| !is_among(name, ADDRESS));
        sieve.fields(fields, Some(""))?;
    }
    Ok(sieve.found)
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

fn is_among(name: &str, names: &[&str]) -> bool {
    names.iter().any(|it| it.eq_ignore_ascii_case(name))
}

struct Sieve<'a> {
    id: &'a ResourceId,
    resource_type: String,
    found: Found,
}

impl Sieve<'_> {
    /// `path` is `None` where no rule could name the place.
    fn fields(&mut self, fields: &mut Map<String, Value>, path: Option<&str>) -> Result<(), String> {
        for (name, mut value) in std::mem::take(fields) {
            let path = path.filter(|_| !name.contains(['.', '[', '*'])).map(|path| match path {
                "" => name.clone(),
                _ => format!("{path}.{name}"),
            });
            if is_among(&name, SECRET) {
                let path = path.ok_or_else(|| format!("{name} is secret, so what holds it needs a plain name"))?;
                self.found.secrets.push((path, Secret::from_json(value)));
            } else if !is_among(&name, READ_ONLY) {
                if !is_among(&name, FREE_FORM) {
                    // User-assigned identities are named by keys.
                    self.note_upstream(&name);
                    self.reduce_reference(&mut value);
                    self.value(&mut value, path.as_deref())?;
                }
                fields.insert(name, value);
            }
        }
        Ok(())
    }

    fn value(&mut self, value: &mut Value, path: Option<&str>) -> Result<(), String> {
        match value {
            Value::Object(fields) => self.fields(fields, path)?,
            Value::Array(items) => {
                for item in items {
                    if !self.is_inline_child(item) {
                        self.reduce_reference(item);
                    }
                    let name = item["name"].as_str().filter(|name| !name.is_empty() && !name.contains(']'));
                    let path = path.zip(name).map(|(path, name)| format!("{path}[{name}]"));
                    self.value(item, path.as_deref())?;
                }
            }
            Value::String(text) => self.note_upstream(text),
            _ => {}
        }
        Ok(())
    }

    fn is_inline_child(&self, item: &Value) -> bool {
        let parent = id_of(item).and_then(|id| id.parent());
        parent.is_some_and(|parent| parent.resource_type().eq_ignore_ascii_case(&self.resource_type))
    }

    /// Network takes a whole resource as a reference, and keeps its ID and `deleteOption` alone.
    fn reduce_reference(&self, value: &mut Value) {
        if self.resource_type.starts_with("microsoft.network/") && id_of(value).is_some() {
            *value = match &value["properties"]["deleteOption"] {
                Value::Null => json!({"id": value["id"]}),
                option => json!({"id": value["id"], "properties": {"deleteOption": option}}),
            };
        }
    }

    /// A child, such as a backend pool, may be in the graph only as a part of its parent.
    fn note_upstream(&mut self, text: &str) {
        let Some(id) = text.starts_with('/').then(|| text.parse::<ResourceId>().ok()).flatten() else { return };
        if id != *self.id && !id.is_under(self.id) {
            let lineage = std::iter::successors(Some(id), ResourceId::parent);
            self.found.upstream.extend(lineage.take_while(|id| !self.id.is_under(id)));
        }
    }
}

fn id_of(value: &Value) -> Option<ResourceId> {
    value["id"].as_str()?.parse().ok()
}
