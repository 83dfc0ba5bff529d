//! Spot machines and their price.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Faults, OsDisk, compact};

/// Runs a machine on spare capacity, from which Azure may evict it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct SpotVmOptions {
    /// The most to pay for an hour, in US dollars. By default, or at -1, it is the ordinary price.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_price: Option<Price>,
    /// By default `Deallocate`, or `Delete` with an ephemeral OS disk.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub eviction_policy: Option<EvictionPolicy>,
}

/// What eviction does to a spot machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub enum EvictionPolicy {
    /// It stops, and keeps its disks.
    Deallocate,
    /// It is deleted.
    Delete,
}

/// A price as a Kubernetes quantity: a number, or text such as `"0.04"` or `"40m"`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Price(Value);

impl Price {
    /// A price in US dollars.
    pub fn new(dollars: f64) -> Self {
        Self(dollars.to_string().into())
    }

    /// The amount in US dollars, unless this is not a quantity.
    pub fn dollars(&self) -> Option<f64> {
        crate::quantity::value_of(&self.0)
    }
}

#[cfg(feature = "schemars")]
impl schemars::JsonSchema for Price {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Price".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"x-kubernetes-int-or-string": true})
    }
}

impl SpotVmOptions {
    /// A spot machine at up to the ordinary price.
    pub fn new() -> Self {
        Self::default()
    }

    /// Pays at most this many US dollars for an hour.
    #[must_use]
    pub fn with_max_price(self, dollars: f64) -> Self {
        Self { max_price: Some(Price::new(dollars)), ..self }
    }

    pub(super) fn to_json(&self, os_disk: &OsDisk) -> Value {
        let default_policy = if os_disk.is_ephemeral() { EvictionPolicy::Delete } else { EvictionPolicy::Deallocate };
        compact(json!({
            "priority": "Spot",
            "evictionPolicy": self.eviction_policy.unwrap_or(default_policy),
            "billingProfile": {"maxPrice": self.max_price.as_ref().and_then(Price::dollars)},
        }))
    }

    pub(super) fn check(&self, os_disk: &OsDisk, faults: &mut Faults) {
        let is_price = |price: &Price| price.dollars().is_some_and(|amount| amount > 0.0 || amount == -1.0);
        let cause = "must be an amount above zero, such as \"0.04\", or -1";
        faults.require(self.max_price.as_ref().is_none_or(is_price), "spotVMOptions.maxPrice", cause);
        faults.require(
            !os_disk.is_ephemeral() || self.eviction_policy != Some(EvictionPolicy::Deallocate),
            "spotVMOptions.evictionPolicy",
            "a machine with an ephemeral OS disk cannot be deallocated",
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_price_is_read_as_kubernetes_writes_it() {
        let cases = [(json!("40m"), 0.04), (json!("0.04"), 0.04), (json!("12500u"), 0.0125), (json!(-1), -1.0)];
        for (written, amount) in cases {
            assert_eq!(Price(written).dollars(), Some(amount));
        }
        for written in [json!("cheap"), json!("inf"), json!("NaN"), json!("m"), json!([1])] {
            assert_eq!(Price(written).dollars(), None);
        }
    }
}
