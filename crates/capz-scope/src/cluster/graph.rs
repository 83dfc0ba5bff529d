//! Chooses, in each pass, which of a layout's resources to ask for.

use std::{collections::HashSet, time::Duration};

use capz_async::{Error, ErrorKind, Graph, Purpose, Resource, ResourceId, ResourceSpec, Result, Standing, Survey};
use capz_services::{
    Skus,
    network::{Peering, Subnet},
};

use super::layout::{ClusterSubnet, Layout, PeeringPair, PrivateDns};

const RECONNECT_WAIT: Duration = Duration::from_secs(10);

/// The location's availability zones, as a pass found them.
pub(super) struct Zones(pub(super) Vec<String>);

pub(super) async fn build(layout: &Layout, survey: &Survey<'_>) -> Result<Graph> {
    let mut graph = Graph::new();
    // A delete names everything and leaves the rest to ownership, so it needs no right to look around.
    let (mut zones, mut brought) = (Vec::new(), HashSet::new());
    if survey.purpose() == Purpose::Apply {
        if layout.placement.edge_zone().is_none() {
            zones = Skus::load(survey, layout.group.id(), layout.placement.location()).await?.zones();
        }
        graph.set_output(Zones(zones.clone()));
        brought = brought_subnets(layout, survey).await?;
    }

    let skipped = unattachable(layout, &brought);
    let is_wanted = |id| !skipped.contains(id);
    add_all(&mut graph, [&layout.group].into_iter().chain(&layout.vnet_group));
    graph.add(layout.vnet.clone());
    add_all(&mut graph, layout.security_groups.iter().filter(|group| is_wanted(group.id())));
    add_all(&mut graph, layout.route_tables.iter().filter(|table| is_wanted(table.id())));
    for ip in layout.public_ips.iter().filter(|ip| is_wanted(ip.id())) {
        graph.add(ip.clone().with_default_zones(&zones));
    }
    add_all(&mut graph, layout.nat_gateways.iter().filter(|gateway| is_wanted(gateway.id())));
    for subnet in &layout.subnets {
        // Without its attachments, a brought subnet waits for none of them.
        let bare = || Subnet::new(layout.vnet.id(), subnet.name(), subnet.cidrs().iter().copied());
        graph.add(if brought.contains(subnet.id()) { bare()? } else { subnet.resource.clone() });
    }
    for pair in &layout.peerings {
        add_peering(&mut graph, survey, pair).await;
    }
    add_all(&mut graph, layout.load_balancers.iter());
    if let Some(dns) = &layout.private_dns {
        add_private_dns(&mut graph, survey, dns).await;
    }
    add_all(&mut graph, &layout.private_endpoints);
    add_all(&mut graph, &layout.bastion);
    Ok(graph)
}

fn add_all<'a, S: ResourceSpec + Clone>(graph: &mut Graph, specs: impl IntoIterator<Item = &'a S>) {
    for spec in specs {
        graph.add(spec.clone());
    }
}

/// The subnets that are somebody else's to make and to change.
async fn brought_subnets<'a>(layout: &'a Layout, survey: &Survey<'_>) -> Result<HashSet<&'a ResourceId>> {
    let mut brought = HashSet::new();
    if survey.standing(&layout.vnet.describe()).await? == Standing::Unmanaged {
        for subnet in &layout.subnets {
            match survey.standing(&subnet.resource.describe()).await? {
                Standing::Ours => {}
                Standing::Absent if layout.extends_brought_vnet => {}
                _ => drop(brought.insert(subnet.id())),
            }
        }
    }
    Ok(brought)
}

/// The security groups, route tables, gateways and addresses that only `brought` subnets would
/// use. We may not attach them, so they are not created.
fn unattachable<'a>(layout: &'a Layout, brought: &HashSet<&ResourceId>) -> HashSet<&'a ResourceId> {
    let (theirs, ours): (Vec<_>, Vec<_>) = layout.subnets.iter().partition(|subnet| brought.contains(subnet.id()));
    let attachments = |subnets: Vec<&'a ClusterSubnet>| -> HashSet<_> {
        subnets.into_iter().flat_map(|subnet| subnet.resource.attachments()).collect()
    };
    let mut skipped = &attachments(theirs) - &attachments(ours);
    for gateway in &layout.nat_gateways {
        if skipped.contains(gateway.id()) {
            skipped.insert(gateway.public_ip());
        }
    }
    skipped
}

async fn add_peering(graph: &mut Graph, survey: &Survey<'_>, pair: &PeeringPair) {
    let mut halves =
        [(&pair.forward, pair.forward.clone()), (&pair.reverse, pair.reverse.clone().owned_through_remote())];
    if pair.uses_remote_gateway {
        halves.reverse();
    }
    for (unverified, half) in halves {
        // While operations run, what is recorded as ours is not read again.
        let is_recorded = survey.recorded().any(|id| id == half.id());
        let is_trusted = match survey.purpose() {
            Purpose::Delete => survey.activity(half.id()).is_some(),
            _ => is_busy(survey),
        };
        if is_recorded && is_trusted {
            graph.add(half);
            continue;
        }
        match survey.get(half.describe().target()).await {
            Ok(Some(existing)) => judge_peering(graph, survey, half, &existing).await,
            Ok(None) => drop(graph.add(half)),
            // The engine's own read meets the same error, and reports it for this half alone.
            Err(_) => drop(graph.add(if is_recorded { half } else { unverified.clone() })),
        }
    }
}

async fn judge_peering(graph: &mut Graph, survey: &Survey<'_>, half: Peering, existing: &Resource) {
    let (descriptor, is_apply) = (half.describe(), survey.purpose() == Purpose::Apply);
    let refusal = |cause: String| Error::new(ErrorKind::NotOwned, cause).with_resource(descriptor.id());
    if let Some(other) = half.leads_elsewhere(existing) {
        graph.disown(half.id());
        if is_apply {
            graph.fail(refusal(format!("a peering of this name already leads to {other}")));
        }
    } else if is_apply && Peering::is_disconnected(existing) {
        match survey.standing(&descriptor).await {
            Ok(Standing::Ours) => graph.remove(descriptor).wait("replacing a disconnected peering", RECONNECT_WAIT),
            Ok(_) => {
                graph.add(half).fail(refusal("is disconnected and not ours: delete it, and it is made afresh".into()))
            }
            Err(error) => graph.add(half).fail(error),
        };
    } else {
        graph.add(half);
    }
}

async fn add_private_dns(graph: &mut Graph, survey: &Survey<'_>, PrivateDns { zone, links, record }: &PrivateDns) {
    graph.add(zone.clone());
    add_all(graph, links);
    graph.add(record.clone());

    // Used as it is, another's record would send the cluster's clients to another server.
    let descriptor = record.describe();
    if survey.purpose() == Purpose::Apply
        && matches!(survey.standing(&descriptor).await, Ok(Standing::Unmanaged))
        && let Ok(Some(existing)) = survey.get(descriptor.target()).await
        && !record.is_answered_by(&existing)
    {
        let cause = "the record is not ours, and does not hold the API server's address";
        graph.fail(Error::new(ErrorKind::NotOwned, cause).with_resource(record.id()));
    }
}

fn is_busy(survey: &Survey<'_>) -> bool {
    survey.recorded().any(|id| survey.activity(id).is_some())
}
