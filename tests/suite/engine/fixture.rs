//! A small network made of [`GenericResource`]s, and a scope that holds whatever a test gives it.

use capz::{Contents, GenericResource, Graph, Outcome, Owner, Report, ResourceId, Result, Scope, Survey, async_trait};
use serde_json::{Value, json};

use crate::support::SUBSCRIPTION;

pub const NETWORK_API: &str = "2024-03-01";

pub struct Plain {
    pub owner: Owner,
    pub specs: Vec<GenericResource>,
}

#[async_trait]
impl Scope for Plain {
    fn owner(&self) -> &Owner {
        &self.owner
    }

    async fn graph(&self, _: &Survey<'_>) -> Result<Graph> {
        let mut graph = Graph::new();
        for spec in &self.specs {
            graph.add(spec.clone());
        }
        Ok(graph)
    }
}

pub fn owner() -> Owner {
    Owner::for_object("demo", "default", "demo")
}

pub fn scope(specs: impl IntoIterator<Item = GenericResource>) -> Plain {
    Plain { owner: owner(), specs: specs.into_iter().collect() }
}

pub fn group_id() -> ResourceId {
    ResourceId::group(SUBSCRIPTION, "demo").unwrap()
}

pub fn network_id(kind: &str, name: &str) -> ResourceId {
    group_id().resource(&format!("Microsoft.Network/{kind}"), name).unwrap()
}

pub fn vnet_id() -> ResourceId {
    network_id("virtualNetworks", "net")
}

pub fn nsg_id() -> ResourceId {
    network_id("networkSecurityGroups", "nsg")
}

pub fn table_id() -> ResourceId {
    network_id("routeTables", "routes")
}

pub fn subnet_id(name: &str) -> ResourceId {
    vnet_id().child("subnets", name).unwrap()
}

pub fn located(properties: Value) -> Value {
    json!({"location": "westeurope", "properties": properties})
}

pub fn group() -> GenericResource {
    GenericResource::new(group_id(), "2021-04-01", json!({"location": "westeurope"})).with_descriptor(|it| it.root())
}

pub fn vnet_body() -> Value {
    located(json!({"addressSpace": {"addressPrefixes": ["10.0.0.0/8"]}}))
}

pub fn vnet() -> GenericResource {
    GenericResource::new(vnet_id(), NETWORK_API, vnet_body())
        .with_descriptor(|it| it.root().in_lane(vnet_id()).stays_while_holding(Contents::at("properties.subnets")))
}

pub fn rule(name: &str, priority: u32, port: u16) -> Value {
    json!({"name": name, "properties": {
        "priority": priority, "protocol": "Tcp", "direction": "Inbound", "access": "Allow", "sourcePortRange": "*",
        "sourceAddressPrefix": "*", "destinationAddressPrefix": "*", "destinationPortRange": port.to_string(),
    }})
}

pub fn nsg(rules: impl IntoIterator<Item = Value>) -> GenericResource {
    GenericResource::new(nsg_id(), NETWORK_API, located(json!({"securityRules": Value::from_iter(rules)})))
}

pub fn table() -> GenericResource {
    GenericResource::new(table_id(), NETWORK_API, located(json!({})))
}

/// Subnet `s{n}` at `10.{n}.0.0/16`, with a route table if given one.
pub fn subnet(n: u8, table: Option<ResourceId>) -> GenericResource {
    let properties =
        json!({"addressPrefix": format!("10.{n}.0.0/16"), "routeTable": table.as_ref().map(|id| json!({"id": id}))});
    GenericResource::new(subnet_id(&format!("s{n}")), NETWORK_API, json!({"properties": properties}))
        .with_descriptor(|it| it.in_lane(vnet_id()).embedded_in_parent("properties.subnets").after_all(table))
        .with_rules(|it| it.withdrawable("properties.routeTable"))
}

/// The names and destination ports of the rules that the security group holds, sorted.
pub fn held_rules(azure: &capz::sim::Simulator) -> Vec<String> {
    let describe =
        |rule: &Value| format!("{}:{}", rule["name"], rule["properties"]["destinationPortRange"]).replace('"', "");
    let mut rules: Vec<_> =
        azure.get(nsg_id()).unwrap()["properties"]["securityRules"].as_array().unwrap().iter().map(describe).collect();
    rules.sort();
    rules
}

pub fn outcome<'a>(report: &'a Report, id: &ResourceId) -> &'a Outcome {
    report.get(id).unwrap_or_else(|| panic!("{id} is not in\n{report}")).outcome()
}
