//! The controller of `docs/controller.md`.

#[expect(dead_code, reason = "its `main` would sign in to Azure")]
mod controller;

use kube::CustomResourceExt;
use serde_json::json;

use crate::support::{API_SERVER, World, package_file, sample};

#[test]
fn the_guides_code_is_what_is_compiled_here() {
    let page = package_file("../../docs/controller.md");
    let blocks = page.split("```rust\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    assert_eq!(blocks.collect::<Vec<_>>().join("\n"), include_str!("controller.rs"));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs KUBEBUILDER_ASSETS"]
async fn the_guides_controller_creates_and_deletes_a_network() {
    API_SERVER.install_crds(&json!(controller::Network::crd()).to_string());
    let world = World::new("guide").await;
    tokio::spawn(controller::run(world.client.clone(), capz::sim::reconciler(&world.azure).unwrap()));
    let network = json!({
        "apiVersion": "guide.example.com/v1", "kind": "Network",
        "metadata": {"name": "demo"}, "spec": sample("network")["spec"],
    });
    world.apply(&[&network]);
    world.ready(&network).await;
    assert!(world.azure.ids().iter().any(|id| id.ends_with("/demo-vnet")));
    world.delete(&network).await;
    world.gone(&network).await;
    world.assert_azure_is_empty();
}
