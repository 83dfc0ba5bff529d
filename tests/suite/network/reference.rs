//! CAPZ's own templates and schema.

use std::fs;

use super::*;
use crate::support::shared;

fn documents(path: &std::path::Path) -> Vec<Value> {
    serde_saphyr::from_multiple(&fs::read_to_string(path).unwrap()).unwrap()
}

#[tokio::test(start_paused = true)]
#[ignore = "reads ../shared"]
async fn every_template_converges_stays_quiet_and_leaves_nothing() {
    let mut sizes = std::collections::BTreeMap::new();
    for file in fs::read_dir(shared("manifests")).unwrap().map(|entry| entry.unwrap().path()) {
        for object in documents(&file).into_iter().filter(|object| object["kind"] == "AzureCluster") {
            println!("{}", file.display());
            let scope = scope_of(&serde_json::from_value(object["spec"].clone()).unwrap());
            let mut host = converged(&scope).await;
            assert!(scope.outputs(&host.assert_quiet(&scope).await).control_plane_endpoint.is_some());
            sizes.insert(file.file_name().unwrap().to_str().unwrap().to_owned(), host.azure.ids().len());
            host.destroy(&scope).await;
            assert_eq!(host.azure.ids(), [""; 0]);
        }
    }
    assert_eq!((sizes.len(), sizes["default.yaml"]), (17, 11), "{sizes:?}");
}

/// A value with every field of `schema` set.
fn filled(schema: &Value) -> Value {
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
        _ => json!("text"),
    }
}

#[test]
#[ignore = "reads ../shared"]
fn every_field_of_the_schema_survives_a_round_trip() {
    let crd = &documents(&shared("crds/azureclusters.yaml"))[0];
    let fields = filled(&crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]);
    assert!(fields["networkSpec"]["subnets"][0]["natGateway"]["ip"].is_object());
    assert_eq!(json!(serde_json::from_value::<ClusterSpec>(fields.clone()).unwrap()), fields);
}
