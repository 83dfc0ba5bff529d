//! Kubernetes quantities, in which CAPZ writes prices.

use serde_json::Value;

/// The value of a number, or of a string such as `0.25` or `250m`.
pub(crate) fn value_of(quantity: &Value) -> Option<f64> {
    let Some(text) = quantity.as_str() else { return quantity.as_f64() };
    let scaled = [("n", -9), ("u", -6), ("m", -3), ("k", 3), ("M", 6)]
        .into_iter()
        .find_map(|(suffix, exponent)| Some(format!("{}e{exponent}", text.strip_suffix(suffix)?)));
    scaled.as_deref().unwrap_or(text).parse().ok().filter(|value: &f64| value.is_finite())
}
