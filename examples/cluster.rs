//! Creates a cluster's network, shows that a second pass writes nothing, and deletes it.
//!
//! ```text
//! cargo run --example cluster                   # the default cluster, on the simulator
//! cargo run --example cluster -- cluster.yaml   # each AzureCluster of a manifest
//! cargo run --example cluster -- --azure        # in AZURE_SUBSCRIPTION_ID; it asks first
//! ```

mod support;

use std::{fs, process::ExitCode};

use capz::{
    Owner, Scope,
    cluster::{ClusterScope, ClusterSpec},
    manifest::Loader,
};
use support::{Demo, Fallible};

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    support::exit_with(run().await)
}

async fn run() -> Fallible {
    let demo = Demo::from_args()?;
    let clusters = match demo.args.as_slice() {
        [] => {
            let spec = ClusterSpec::new(&demo.subscription, "westeurope");
            vec![ClusterScope::new(Owner::for_object("capz-demo", "default", "capz-demo"), &spec)?]
        }
        [path] => load(path, &demo.subscription)?,
        _ => return Err("usage: cluster [--azure] [MANIFEST]".into()),
    };
    for cluster in &clusters {
        create_and_delete(&demo, cluster).await?;
    }
    Ok(())
}

async fn create_and_delete(demo: &Demo, cluster: &ClusterScope) -> Fallible {
    let mut store = demo.store(&format!("cluster/{}", cluster.owner().id()))?;

    println!("\nCreating the network of {}:", cluster.owner().cluster_name());
    let report = demo.apply(cluster, &mut store).await?;
    support::print_conditions(&report);
    let outputs = cluster.outputs(&report);
    if let Some(endpoint) = &outputs.control_plane_endpoint {
        println!("\nAPI endpoint:    {}:{}", endpoint.host, endpoint.port);
    }
    println!("Failure domains: {:?}", outputs.failure_domains.keys());

    demo.show_second_pass(cluster, &mut store).await?;

    println!("\nDeleting:");
    demo.delete(cluster, &mut store).await?;
    if let Some(azure) = &demo.simulator {
        println!("\n{} resources are left after {} of virtual time.", azure.ids().len(), demo.clock());
    }
    Ok(())
}

/// The AzureClusters of a manifest, moved into `subscription` whichever one they name.
fn load(path: &str, subscription: &str) -> Fallible<Vec<ClusterScope>> {
    let loader = Loader::new().with_default_subscription(subscription);
    let mut manifest = loader.clone().with_file(path).load()?;
    let named = manifest.clusters().map(|(_, spec)| spec.subscription_id.as_str());
    let others: Vec<_> = named.filter(|named| !named.is_empty() && *named != subscription).collect();
    if !others.is_empty() {
        let moved = others.iter().fold(fs::read_to_string(path)?, |text, other| text.replace(other, subscription));
        manifest = loader.with_bytes(path, moved).load()?;
    }
    let clusters: Vec<_> = manifest.clusters().map(|(cluster, _)| cluster.clone()).collect();
    if clusters.is_empty() { Err(format!("{path} has no AzureCluster").into()) } else { Ok(clusters) }
}
