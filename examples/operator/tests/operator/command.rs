//! What needs no cluster.

use serde_json::Value;

use crate::support::operator_command;

#[test]
fn the_crds_embed_the_specs_in_structural_schemas() {
    let output = operator_command().arg("crds").output().unwrap();
    let crds: Vec<Value> = serde_saphyr::from_multiple(str::from_utf8(&output.stdout).unwrap()).unwrap();
    let kinds: Vec<_> = crds.iter().map(|crd| &crd["spec"]["names"]["kind"]).collect();
    assert_eq!(kinds, ["ClusterNetwork", "Machine", "MachinePool", "AksCluster"]);
    for crd in &crds {
        let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        assert!(schema["properties"]["spec"]["properties"]["azure"]["properties"]["additionalTags"].is_object());
        for keyword in ["$ref", "const"] {
            assert!(!schema.to_string().contains(&format!("\"{keyword}\":")), "{keyword}");
        }
    }
}

#[test]
fn bad_flags_are_refused_with_the_reason() {
    for (flag, reason) in [
        ("--cloud=AzureChinaCloud", "cannot be used with"),
        ("--resync=0s", "from a second to a day"),
        ("--concurrency=0", "--concurrency"),
        ("--coalesce=1s", "no-such-kubeconfig"),
    ] {
        let output =
            operator_command().args(["run", "--sim", "--kubeconfig=no-such-kubeconfig", flag]).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && message.contains(reason), "{flag}: {message}");
    }
}
