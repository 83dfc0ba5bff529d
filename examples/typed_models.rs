//! An `azure_mgmt_network` model as a spec, and Azure's answer read back as one.
//!
//! `cargo run --example typed_models --features mgmt-network [-- --azure]`

mod support;

use std::process::ExitCode;

use capz::{
    GenericResource, Graph, Owner, ResourceId, Scope, Survey, async_trait,
    services::{
        Placement, ResourceGroup,
        models::{
            Model,
            network::{AddressSpace, DhcpOptions, VirtualNetwork, VirtualNetworkPropertiesFormat},
        },
    },
};
use serde_json::json;
use support::{Demo, Fallible};

struct Network {
    owner: Owner,
    group: ResourceGroup,
    vnet: GenericResource,
}

#[async_trait]
impl Scope for Network {
    fn owner(&self) -> &Owner {
        &self.owner
    }

    async fn graph(&self, _: &Survey<'_>) -> capz::Result<Graph> {
        let mut graph = Graph::new();
        graph.add(self.group.clone()).add(self.vnet.clone());
        Ok(graph)
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    support::exit_with(run().await)
}

async fn run() -> Fallible {
    let demo = Demo::from_args()?;
    let group = ResourceGroup::new(&demo.subscription, "capz-typed-models", &Placement::new("westeurope"))?;
    let id: ResourceId = group.id().resource(VirtualNetwork::RESOURCE_TYPE, "typed")?;

    let mut model = VirtualNetwork::new();
    model.resource.location = Some("westeurope".into());
    model.properties = Some(VirtualNetworkPropertiesFormat {
        address_space: Some(AddressSpace { address_prefixes: vec!["10.0.0.0/16".into()] }),
        dhcp_options: Some(DhcpOptions { dns_servers: vec!["10.0.0.53".into()] }),
        ..Default::default()
    });
    let vnet = model.to_spec_with(&id, &json!({"tags": {"purpose": "example"}}))?;
    let scope = Network { owner: Owner::new("demo", "examples/typed-models"), group, vnet };

    let mut store = demo.store("typed-models")?;
    let report = demo.apply(&scope, &mut store).await?;
    let held = VirtualNetwork::from_resource(
        report.get(&id).and_then(|it| it.resource()).ok_or("the report lacks the network")?,
    )?;
    let properties = held.properties.unwrap_or_default();
    println!("\nAzure holds, as a model:\n  {:?}\n  {:?}", properties.address_space, properties.dhcp_options);
    demo.show_second_pass(&scope, &mut store).await?;

    println!();
    demo.delete(&scope, &mut store).await?;
    Ok(())
}
