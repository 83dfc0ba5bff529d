use std::collections::BTreeMap;

use capz::sim::Simulator;
use serde_json::Value;

/// What Azure assigns, and so differs between two runs that did the same.
const ASSIGNED: [&str; 14] = [
    "etag",
    "eTag",
    "resourceGuid",
    "ipAddress",
    "privateIPAddress",
    "macAddress",
    "principalId",
    "vmId",
    "uniqueId",
    "resourceUID",
    "timeCreated",
    "systemData",
    "createdOn",
    "updatedOn",
];

/// What Azure holds, by lower-cased ID, without what it assigns, and with lists in a fixed order.
#[derive(Clone, Debug, PartialEq)]
pub struct Snapshot(pub BTreeMap<String, Value>);

impl Snapshot {
    pub fn of(azure: &Simulator) -> Self {
        let entry = |id: String| Some((id.to_lowercase(), normalised(azure.get(&id)?)));
        Self(azure.ids().into_iter().filter_map(entry).collect())
    }

    /// Leaves out the resources whose lower-cased ID `varies` picks.
    pub fn without(mut self, varies: impl Fn(&str) -> bool) -> Self {
        self.0.retain(|id, _| !varies(id));
        self
    }

    pub fn contains(&self, id: &str) -> bool {
        self.0.contains_key(&id.to_lowercase())
    }

    /// Panics with the first difference, which is easier to read than two whole worlds.
    pub fn assert_same(&self, expected: &Self, when: &str) {
        for id in self.0.keys().chain(expected.0.keys()) {
            assert_eq!(self.0.get(id), expected.0.get(id), "{when}: {id} differs (left is what Azure holds)");
        }
    }
}

fn normalised(value: Value) -> Value {
    let is_empty = |value: &Value| value.as_array().is_some_and(Vec::is_empty) || value.is_null();
    match value {
        Value::Object(fields) => {
            let stable = fields.into_iter().filter(|(name, _)| !ASSIGNED.contains(&name.as_str()));
            stable.map(|(name, field)| (name, normalised(field))).filter(|(_, field)| !is_empty(field)).collect()
        }
        Value::Array(items) => {
            let mut items: Vec<_> = items.into_iter().map(normalised).collect();
            items.sort_by_cached_key(Value::to_string);
            items.into()
        }
        other => other,
    }
}
