//! CAPZ's own templates and schema.

use capz::machine::{MachineRole, MachineSpec};
use serde_json::{Value, json};

use super::fixture::*;
use crate::support::{documents, filled, shared};

#[tokio::test(start_paused = true)]
#[ignore = "reads ../shared"]
async fn a_machine_from_every_template_converges_stays_quiet_and_leaves_nothing() {
    let mut machines = 0;
    for file in std::fs::read_dir(shared("manifests")).unwrap().map(|entry| entry.unwrap().path()) {
        let objects = documents(&file);
        let of_kind = |kind: &'static str| objects.iter().filter(move |object| object["kind"] == kind);
        let Some(network) = of_kind("AzureCluster").next() else { continue };
        let mut site = Site::of(cluster(network["spec"].clone())).await;
        for template in of_kind("AzureMachineTemplate") {
            let name = template["metadata"]["name"].as_str().unwrap();
            println!("{name} of {}", file.display());
            let spec: MachineSpec = serde_json::from_value(template["spec"]["template"]["spec"].clone()).unwrap();
            let role = if name.ends_with("control-plane") { MachineRole::ControlPlane } else { MachineRole::Node };
            let scope = machine(&site.cluster, &format!("{name}-x7k2p"), role, &spec).with_deployment(name);

            site.host.converge(&scope).await;
            assert!(scope.outputs(&site.host.assert_quiet(&scope).await).ready);
            site.cluster_host.assert_quiet(&site.cluster).await;
            site.assert_deletes_cleanly(&scope).await;
            machines += 1;
        }
        site.cluster_host.destroy(&site.cluster).await;
        assert_eq!(site.azure.ids(), [""; 0]);
    }
    assert_eq!(machines, 34);
}

#[test]
#[ignore = "reads ../shared"]
fn every_field_of_the_schema_survives_a_round_trip() {
    let crd = &documents(&shared("crds/azuremachines.yaml"))[0];
    let mut fields: Value = filled(&crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]);
    // The schema leaves this one open.
    fields["osDisk"]["osType"] = json!("Windows");
    assert!(fields["dataDisks"][0]["managedDisk"]["securityProfile"]["diskEncryptionSet"]["id"].is_string());
    assert_eq!(json!(serde_json::from_value::<MachineSpec>(fields.clone()).unwrap()), fields);
}
