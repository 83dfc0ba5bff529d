//! Reading CAPZ's schemas and templates.

use std::{fs, path::Path};

use serde_json::{Value, json};

pub fn documents(path: &Path) -> Vec<Value> {
    serde_saphyr::from_multiple(&fs::read_to_string(path).unwrap()).unwrap()
}

/// A value with every field of `schema` set.
pub fn filled(schema: &Value) -> Value {
    if let Some(last) = schema["enum"].as_array().and_then(|values| values.last()) {
        return last.clone();
    }
    match (schema["type"].as_str(), schema["properties"].as_object()) {
        (_, Some(fields)) => {
            // The schema leaves a load balancer's type open, and only its webhook knows the values.
            let fill = |name, field| {
                if name == "type" && fields.contains_key("sku") { json!("Internal") } else { filled(field) }
            };
            fields.iter().map(|(name, field)| (name.clone(), fill(name, field))).collect()
        }
        (Some("object"), _) => json!({"key": filled(&schema["additionalProperties"])}),
        (Some("array"), _) => json!([filled(&schema["items"])]),
        (Some("integer"), _) => json!(7),
        (Some("boolean"), _) => json!(true),
        _ if schema["x-kubernetes-int-or-string"] == true && schema["pattern"].is_null() => json!("25%"),
        _ => json!("text"),
    }
}
