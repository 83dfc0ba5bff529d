//! Decides, pass by pass, which of a machine's resources go into its graph.

use std::time::Duration;

use capz_async::{
    Descriptor, Error, ErrorKind, Graph, Purpose, Refined, Resource, ResourceId, ResourceSpec, Result, Scope, Standing,
    Survey,
};
use capz_services::{
    Skus, Tags,
    compute::{AvailabilitySet, Extension, VirtualMachine, VmExtension},
    network::NetworkInterface,
};

use super::{
    MachineScope, checks,
    decisions::{self, Decisions},
    layout::Layout,
    origin::{self, Origin},
    outputs::{Findings, VmSummary},
    power,
};
use crate::{
    common::is_recorded,
    compute::{self, DrainPolicy, Lineage},
    last_applied::inheriting_tags,
};

/// The cluster's tags as the availability set was last seen to have them.
const SET_TAGS: &str = "availabilitySetTags";
const SOON: Duration = Duration::from_secs(5);

pub(super) async fn build(scope: &MachineScope, survey: &Survey<'_>) -> Result<Graph> {
    let layout = &scope.layout;
    let recalled: Option<Decisions> = survey.recall(Decisions::KEY)?;
    if survey.purpose() == Purpose::Delete {
        let Decisions { availability_set, lineage, .. } = recalled.unwrap_or_default();
        let availability_set = availability_set.or_else(|| scope.availability_set_name());
        let mut parts = Parts::new(scope, Decisions { availability_set, lineage, ..Decisions::default() })?;
        if let Some(set) = parts.availability_set.clone() {
            parts.add_availability_set(set);
        }
        scope.drain_policy.guard(&mut parts.graph, survey, layout.vm.id(), layout.role_assignment.as_ref())?;
        return parts.finish(survey).await;
    }

    // A cluster's machines all wait for its network, which needs the same quota of reads.
    let is_new = !layout.has_provider_id && recalled.is_none() && survey.recorded().next().is_none();
    if is_new && scope.supplied.awaits_cluster && layout.tolerated.check(Lineage::Ours).is_ok() {
        return for_new_vm(scope, survey).await;
    }

    let vm = layout.vm.describe();
    let (mut decisions, origin) = match (survey.standing(&vm).await?, recalled) {
        (Standing::Absent, _) => return for_new_vm(scope, survey).await,
        (Standing::Ours, Some(decisions)) => (decisions, survey.recall(Origin::KEY)?.unwrap_or_default()),
        (Standing::Ours, None) => match survey.get(vm.target()).await? {
            Some(vm) => (
                Decisions::of_existing(scope, &vm, &skus(layout, survey).await?, survey).await?,
                Origin::of_found(scope, &vm),
            ),
            None => return for_new_vm(scope, survey).await,
        },
        _ => return for_observed_vm(vm, survey).await,
    };
    decisions.has_unattached_public_ip &= layout.public_ip.is_some();
    layout.tolerated.check(decisions.lineage)?;
    decisions.check_unchanged(layout)?;
    let mut parts = Parts { origin, ..Parts::new(scope, decisions)? };
    parts.follow_vm(survey).await?;
    parts.follow_availability_set(survey).await?;
    parts.follow_unused_nat_rule(survey).await?;
    parts.finish(survey).await
}

async fn skus(layout: &Layout, survey: &Survey<'_>) -> Result<Skus> {
    Skus::load_for_size(survey, layout.vm.id(), layout.placement.location(), &layout.vm.profile.vm_size).await
}

async fn for_new_vm(scope: &MachineScope, survey: &Survey<'_>) -> Result<Graph> {
    let layout = &scope.layout;
    if layout.has_provider_id {
        let message = "it is gone although the spec has its providerID, and a VM is never created twice";
        return Err(Error::new(ErrorKind::Vanished, message).with_resource(layout.vm.id()));
    }
    layout.tolerated.check(Lineage::Ours)?;
    if let Some((_, wait)) = scope.supplied.awaited() {
        return Err(wait);
    }
    let skus = skus(layout, survey).await?;
    let (decisions, mut graph) = (Decisions::for_new(scope, &skus, survey).await?, Graph::new());
    Box::pin(checks::new_vm(scope, decisions.availability_set.as_deref(), &skus, survey, &mut graph)).await?;
    let mut parts = Parts { origin: Origin::of_new(scope), graph, ..Parts::new(scope, decisions)? };
    if let Some(set) = parts.availability_set.clone() {
        // The VM comes after the set, so by the time that there is a VM these tags have been applied.
        parts.add_availability_set(set.with_most_fault_domains(&skus));
        parts.graph.remember(SET_TAGS, &layout.cluster.placement().tags())?;
    }
    parts.finish(survey).await
}

/// Somebody else's VM gets no part, extension or role from us.
async fn for_observed_vm(descriptor: Descriptor, survey: &Survey<'_>) -> Result<Graph> {
    let vm = survey.get(descriptor.target()).await?;
    let mut graph = Graph::new();
    let interfaces: Vec<_> = vm.iter().flat_map(decisions::interface_ids).collect();
    for id in survey.recorded().filter(|id| *id != descriptor.id()) {
        graph.keep(id);
    }
    for id in interfaces.iter().filter(|id| !survey.recorded().any(|ours| ours == *id)) {
        graph.observe(NetworkInterface::descriptor(id));
    }
    vm.iter().try_for_each(|vm| power::require_running(&mut graph, descriptor.id(), vm))?;
    graph.observe(descriptor);
    Ok(graph)
}

struct Parts<'a> {
    scope: &'a MachineScope,
    decisions: Decisions,
    availability_set: Option<AvailabilitySet>,
    origin: Origin,
    /// The data disks that exist and are to be attached again, if this pass has looked for them.
    detached_disks: Option<Vec<Resource>>,
    has_settled_set: bool,
    graph: Graph,
}

impl<'a> Parts<'a> {
    fn new(scope: &'a MachineScope, decisions: Decisions) -> Result<Self> {
        let cluster = &scope.layout.cluster;
        // The set is shared, so one machine's tags have no place on it.
        let placement = compute::member_placement(cluster, &Tags::new()).with_role("common");
        let set = |name: &String| {
            // Compute can upper-case the name in a VM's reference, and it is also a tag's value.
            let own = scope.availability_set_name().filter(|own| own.eq_ignore_ascii_case(name));
            AvailabilitySet::new(cluster.group_id(), own.as_ref().unwrap_or(name), &placement)
        };
        let availability_set = decisions.availability_set.as_ref().map(set).transpose()?;
        let (origin, detached_disks, has_settled_set, graph) = Default::default();
        Ok(Self { scope, decisions, availability_set, origin, detached_disks, has_settled_set, graph })
    }

    /// The set belongs to the cluster, so that its machines share it and the last one out removes it.
    fn add_availability_set(&mut self, set: AvailabilitySet) {
        self.graph.add(Refined::new(set, |it| it.owned_as(self.scope.layout.cluster.owner().clone())));
    }

    /// Reads the VM's power state, origin and disks. A pass that only waits for one of the parts skips this, since
    /// the VM shares a small read quota with its extensions:
    /// <https://learn.microsoft.com/azure/virtual-machines/compute-throttling-limits>
    async fn follow_vm(&mut self, survey: &Survey<'_>) -> Result<()> {
        let wanted = &self.scope.layout.vm;
        let is_awaited = |id: &ResourceId| {
            survey.activity(id).is_some()
                || (id != wanted.id() && survey.last_error(id).is_some_and(|error| error.is_transient()))
        };
        if survey.recorded().any(is_awaited) && !power::was_stopped(survey)? {
            return Ok(());
        }
        let descriptor = wanted.describe();
        // A shared listing may be stale, so it can confirm that all is well and no more. It tells of no detached disk.
        if !power::was_stopped(survey)?
            && let Some(vm) = survey.peek(&descriptor).await?
            && VirtualMachine::power_state(&vm) == Some("running")
            && wanted.unattached_disks(&vm)?.is_empty()
        {
            self.follow_origin(&vm);
            return Ok(());
        }
        let Some(vm) = survey.get(descriptor.target()).await? else { return Ok(()) };
        power::require_running(&mut self.graph, wanted.id(), &vm)?;
        self.follow_origin(&vm);
        let mut detached = Vec::new();
        for disk in wanted.unattached_disks(&vm)? {
            detached.extend(survey.get(disk.describe().target()).await?);
        }
        self.detached_disks = Some(detached);
        Ok(())
    }

    fn follow_origin(&mut self, vm: &Resource) {
        self.origin.follow(self.scope, vm);
        if self.decisions.lineage == Lineage::Capz {
            origin::dropped_key_warning(self.scope, vm).into_iter().for_each(|it| _ = self.graph.warn(it));
        }
    }

    /// A set cannot go or change while it holds a VM, so it is read only while its tags may be out of date.
    async fn follow_availability_set(&mut self, survey: &Survey<'_>) -> Result<()> {
        let Some(set) = self.availability_set.clone() else { return Ok(()) };
        let wanted = &self.scope.layout.cluster.placement().tags();
        let seen: Option<Tags> = survey.recall(SET_TAGS)?;
        if seen.as_ref() == Some(wanted) && !self.has_vm_lost_its_tags(survey).await {
            self.graph.keep(set.id());
            self.has_settled_set = true;
            return Ok(());
        }
        let held = survey.get(set.describe().target()).await?;
        let mut keys = wanted.keys().chain(seen.iter().flat_map(Tags::keys));
        let held = held.filter(|held| self.scope.layout.cluster.owner().check_tag_of(held).is_ok());
        if held.is_some_and(|held| keys.all(|key| held.tag(key) == wanted.get(key).map(String::as_str))) {
            self.graph.remember(SET_TAGS, wanted)?;
        } else if seen.as_ref() == Some(wanted) {
            self.graph.forget(SET_TAGS);
        }
        self.add_availability_set(set);
        Ok(())
    }

    /// Puts CAPZ's rule on record, so that it goes with the machine. It is never written.
    async fn follow_unused_nat_rule(&mut self, survey: &Survey<'_>) -> Result<()> {
        let Some(rule) = self.scope.layout.unused_nat_rule.as_ref() else { return Ok(()) };
        if is_recorded(survey, rule.id()) {
            self.graph.keep(rule.id());
        } else if self.decisions.lineage == Lineage::Capz && survey.peek(&rule.describe()).await?.is_some() {
            self.graph.add(Refined::new(rule.clone(), |it| it).with_rules(|it, _| it.create_only("properties")));
        }
        Ok(())
    }

    /// Whatever replaced the VM's tags, or gave it a new owner, has probably reached its set too.
    async fn has_vm_lost_its_tags(&self, survey: &Survey<'_>) -> bool {
        // At rest the engine reads the VM anyway, so this costs no request.
        let is_at_rest = survey.recorded().all(|id| survey.activity(id).is_none() && survey.last_error(id).is_none());
        is_at_rest
            && (survey.peek(&self.scope.layout.vm.describe()).await)
                .is_ok_and(|vm| vm.is_some_and(|vm| self.scope.owner().check_tag_of(&vm).is_err()))
    }

    async fn finish(mut self, survey: &Survey<'_>) -> Result<Graph> {
        let layout = &self.scope.layout;
        let vm = self.vm();
        let (os_disk, data_disks) = (layout.vm.os_disk()?, layout.vm.data_disks()?);
        let (graph, decisions) = (&mut self.graph, &self.decisions);
        let is_applying = survey.purpose() == Purpose::Apply;
        let outbound = layout.spare_outbound_lb().filter(|_| decisions.joins_outbound_pool);
        if is_applying {
            graph.remember(Decisions::KEY, decisions)?;
            compute::store(graph, Origin::KEY, &self.origin)?;
            DrainPolicy::reset_timer(graph);
            layout.cluster.admit(graph, layout.load_balancers.iter().chain(outbound));
        }
        if let Some(mut address) = layout.public_ip.clone() {
            address.default_zones.clone_from(&decisions.public_ip_zones);
            graph.named_by_default(address.id()).add(address);
        }
        if let Some(rule) = layout.nat_rule.clone() {
            graph.add(rule);
        }
        for (index, mut interface) in layout.interfaces.iter().cloned().enumerate() {
            interface.backend_pools.extend(outbound.filter(|_| index == 0).map(|it| it.backend_pool_id().clone()));
            interface.public_ip.take_if(|_| decisions.has_unattached_public_ip);
            interface.is_accelerated_by_default = decisions.is_accelerated;
            graph.add(interface);
        }
        // An ephemeral disk is not a resource. A delete still looks for a disk, since the spec's change to an
        // ephemeral one may have been refused.
        let has_os_disk = layout.vm.profile.os_disk.diff_disk_settings.is_none() || !is_applying;
        graph.add(vm);
        for disk in has_os_disk.then_some(os_disk).into_iter().chain(data_disks) {
            graph.add(disk);
        }
        match layout.role_assignment.as_ref() {
            role if is_applying => {
                Box::pin(layout.tolerated.grant_role(graph, survey, role, decisions.lineage)).await?
            }
            Some(assignment) => _ = graph.add(assignment.clone()),
            None => {}
        }

        let os = layout.vm.profile.os_disk.os_type;
        let bootstrap = layout.has_bootstrap_extension.then(|| Extension::bootstrap(os, decisions.architecture));
        let has_failed = is_applying && survey.last_error(layout.vm.id()).is_some();
        let failed_vm = if has_failed { survey.get(layout.vm.describe().target()).await? } else { None };
        // A VM that failed by itself, as for lack of capacity, cannot take an extension.
        let mends_vm = failed_vm.as_ref().is_none_or(VirtualMachine::has_failed_extension);
        for extension in layout.extensions.iter().cloned().chain(bootstrap) {
            let extension = VmExtension::new(layout.vm.id(), &layout.placement, extension)?;
            graph
                .add(Refined::new(extension, |it| if mends_vm { it.after_even_if_failed(layout.vm.id()) } else { it }));
        }
        let failed_vm = failed_vm.map(|body| VmSummary::of(&layout.vm, &body));
        graph.set_findings(&Findings { has_settled_set: self.has_settled_set, failed_vm });
        Ok(self.graph)
    }

    /// The VM with what the host supplies, and the reasons not to write it that only the scope knows.
    fn vm(&self) -> Refined<VirtualMachine> {
        let (scope, origin) = (self.scope.clone(), self.origin.clone());
        let (layout, knows_disks) = (scope.layout.clone(), self.detached_disks.is_some());
        let mut vm = layout.vm.clone();
        let image = scope.supplied.image(&vm.profile);
        vm.default_image = image.clone().ok();
        vm.profile.custom_data.clone_from(&scope.supplied.bootstrap_data);
        vm.detached_disks = self.detached_disks.clone().unwrap_or_default();
        vm.zone = scope.zone().cloned();
        vm.availability_set = self.availability_set.as_ref().map(|set| set.id().clone());
        // An interrupted create is sent again, perhaps in a pass that lacks the bootstrap data or the image.
        let can_create = scope.supplied.awaited().map_or(image.map(drop), |(_, wait)| Err(wait));
        // A spec that fails with no VM has no fingerprint, without which no listing can confirm the VM that exists.
        let if_absent = if layout.has_provider_id { Ok(()) } else { can_create.clone() };
        let lineage = self.decisions.lineage;
        let unused_rule = layout.unused_nat_rule.as_ref().filter(|_| lineage == Lineage::Capz);
        Refined::new(vm, |it| it.after_all(unused_rule.map(|rule| rule.id())))
            .with_rules(inheriting_tags(scope.supplied.last_applied.as_ref().map(|it| &it.tags)))
            .with_check(move |cx| {
                cx.existing().map_or_else(|| if_absent.clone(), |vm| origin.check(&scope, vm, lineage))
            })
            .with_write_check(move |cx| match cx.existing() {
                // Only a pass that has looked for a missing disk knows whether to create it or to attach it.
                Some(vm) if !knows_disks && !layout.vm.unattached_disks(vm)?.is_empty() => {
                    Err(Error::unfinished("a data disk is added once the operations under way have ended", SOON))
                }
                Some(vm) => checks::update(&layout, vm),
                None => can_create.clone(),
            })
    }
}
