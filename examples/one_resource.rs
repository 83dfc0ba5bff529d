//! One resource through `create_or_update_resource`: the loop that a controller runs, by hand.
//!
//! `cargo run --example one_resource [-- --azure]`

mod support;

use std::process::ExitCode;

use capz::{GenericResource, Owner, Progress, ResourceId};
use serde_json::json;
use support::{Demo, Fallible};

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    support::exit_with(run().await)
}

async fn run() -> Fallible {
    let demo = Demo::from_args()?;
    let mut store = demo.store("one-resource")?;
    let owner = Owner::new("demo", "examples/one-resource");
    let body = json!({"location": "westeurope", "tags": {"purpose": "example"}});
    let group =
        GenericResource::new(ResourceId::group(&demo.subscription, "capz-one-resource")?, "2021-04-01", body.clone());

    if demo.simulator.is_none() {
        support::ask(&format!("+ {}: create\n      {body}\nApply this?", group.id()))?;
    }
    let provisioned = loop {
        match demo.reconciler.create_or_update_resource(&group, &owner, &mut store).await? {
            Progress::Done(provisioned) => break provisioned,
            Progress::Pending(pending) => tokio::time::sleep(pending.requeue_after()).await,
        }
    };
    println!("{:?}: {:#}", provisioned.standing(), provisioned.resource().json());

    if demo.simulator.is_none() {
        support::ask(&format!("- {}: delete\nDelete this?", group.id()))?;
    }
    loop {
        match demo.reconciler.delete_resource(&group, &owner, &mut store).await? {
            Progress::Done(outcome) => break println!("{}  {outcome}", demo.clock()),
            Progress::Pending(pending) => {
                println!("{}  {pending}", demo.clock());
                tokio::time::sleep(pending.requeue_after()).await;
            }
        }
    }
    Ok(())
}
