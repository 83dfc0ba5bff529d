//! A `ResourceSpec` and a `Scope` of your own, for a kind that capz does not model.
//!
//! `cargo run --example own_spec [-- --azure]`

mod support;

use std::process::ExitCode;

use capz::{
    Context, Descriptor, Desired, GenericResource, Graph, Owner, ResourceId, ResourceSpec, Result, Scope, Survey,
    async_trait, conditions::ConditionType,
};
use serde_json::json;
use support::{Demo, Fallible};

/// An IP group, whose addresses Azure may hand back in any order.
struct IpGroup {
    id: ResourceId,
    addresses: Vec<&'static str>,
}

impl ResourceSpec for IpGroup {
    fn describe(&self) -> Descriptor {
        Descriptor::new(&self.id, "2024-03-01").reported_as("ipgroups", ConditionType::new("IPGroupsReady"))
    }

    fn desired(&self, _: &Context<'_>) -> Result<Desired> {
        let body = json!({"location": "westeurope", "properties": {"ipAddresses": self.addresses}});
        Ok(Desired::new(body).unordered("properties.ipAddresses"))
    }
}

struct Office {
    owner: Owner,
    group: ResourceId,
    addresses: Vec<&'static str>,
}

#[async_trait]
impl Scope for Office {
    fn owner(&self) -> &Owner {
        &self.owner
    }

    async fn graph(&self, _: &Survey<'_>) -> Result<Graph> {
        let id = self.group.resource("Microsoft.Network/ipGroups", "office")?;
        let mut graph = Graph::new();
        graph.add(GenericResource::new(&self.group, "2021-04-01", json!({"location": "westeurope"})));
        graph.add(IpGroup { id, addresses: self.addresses.clone() });
        Ok(graph)
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    support::exit_with(run().await)
}

async fn run() -> Fallible {
    let demo = Demo::from_args()?;
    let mut store = demo.store("own-spec")?;
    let mut office = Office {
        owner: Owner::new("demo", "examples/own-spec"),
        group: ResourceId::group(&demo.subscription, "capz-own-spec")?,
        addresses: vec!["192.0.2.0/24"],
    };
    support::print_conditions(&demo.apply(&office, &mut store).await?);

    office.addresses.push("198.51.100.0/24");
    println!("\nAfter an edit:\n{}", demo.reconciler.plan(&office, &store.load().await?).await?);
    demo.apply(&office, &mut store).await?;
    demo.show_second_pass(&office, &mut store).await?;
    demo.delete(&office, &mut store).await?;
    Ok(())
}
