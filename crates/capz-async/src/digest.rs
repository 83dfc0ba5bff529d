//! Short hashes that are the same in every release, because the State stores them.

use std::fmt::Write;

use serde::Serialize;
use sha2::{Digest, Sha256};

/// The first `BYTES` of the SHA-256 of `value`'s JSON, in hex.
pub(crate) fn digest<const BYTES: usize>(value: &impl Serialize) -> String {
    // The order of a `Value`'s fields depends on a feature of serde_json that any crate may turn on.
    let mut value = serde_json::to_value(value).unwrap_or_default();
    value.sort_all_objects();
    Sha256::digest(value.to_string()).iter().take(BYTES).fold(String::new(), |mut hex, byte| {
        let _ = write!(hex, "{byte:02x}");
        hex
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn a_digest_is_a_stored_format() {
        assert_eq!(super::digest::<8>(&json!({"b": 2, "a": 1})), "43258cff783fe703");
    }
}
