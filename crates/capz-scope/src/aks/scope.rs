use std::{collections::BTreeSet, sync::Arc};

use async_trait::async_trait;
use capz_async::{
    Client, Descriptor, Error, ErrorKind, Graph, Owner, Problem, Purpose, Report, ResourceId, ResourceSpec, Result,
    Scope, Secret, Standing, Survey,
};
use capz_conditions::Condition;
use capz_services::aks::{AgentPool, AgentPoolSpec, FleetMember, PoolMode};

use super::{
    AksCluster, AksOutputs,
    guard::{RemovalGuard, Successors},
    kubeconfig,
    layout::Layout,
    nodes,
    refined::Refined,
    versions::{self, Asked},
};
use crate::validate::Problems;

const SEEDS_MEMO: &str = "aks.systemPools";
const NO_SYSTEM_POOL: &str = "needs at least one pool whose mode is System";

/// Who reconciles a cluster's pools.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Pools {
    Included,
    Elsewhere,
}

/// An AKS cluster with its group and network, ready to be applied, planned or deleted. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct AksScope {
    owner: Owner,
    pools: Pools,
    pub(super) layout: Arc<Layout>,
}

impl AksScope {
    /// The cluster together with its pools: one that leaves `cluster` is deleted.
    ///
    /// This applies the defaults and validates. The error lists every [problem](Error::problems).
    pub fn new(owner: Owner, cluster: &AksCluster) -> Result<Self> {
        Self::build(owner, cluster, Pools::Included)
    }

    /// The cluster alone, where each pool has an [`AgentPoolScope`](super::AgentPoolScope).
    ///
    /// The System pools in `cluster` serve only to create it. Once it exists, none need be given.
    /// Other pools are ignored, and are not counted in the paths of problems.
    pub fn control_plane_only(owner: Owner, cluster: &AksCluster) -> Result<Self> {
        let mut cluster = cluster.clone();
        cluster.pools.retain(|pool| pool.spec.mode == PoolMode::System);
        Self::build(owner, &cluster, Pools::Elsewhere)
    }

    fn build(owner: Owner, cluster: &AksCluster, pools: Pools) -> Result<Self> {
        let mut problems = Problems::default();
        let layout = Arc::new(Layout::new(&mut problems, owner.cluster_name(), cluster)?);
        let scope = Self { owner, pools, layout };
        problems.require(pools == Pools::Elsewhere || !scope.system_pools().is_empty(), "pools", NO_SYSTEM_POOL);
        problems.finish().map(|()| scope)
    }

    /// The managed cluster.
    pub fn cluster_id(&self) -> &ResourceId {
        self.layout.cluster.id()
    }

    /// What a pass found out, for the host's status.
    pub fn outputs(&self, report: &Report) -> AksOutputs {
        AksOutputs::new(self.cluster_id(), self.own_pools(), report)
    }

    /// Fetches the kubeconfig with the administrator's certificate. AKS refuses if local accounts
    /// are disabled: see [`kubeconfig_with_token`](super::kubeconfig_with_token).
    ///
    /// Each call is one request. No pass makes it, and nothing here keeps the answer.
    pub async fn admin_kubeconfig(&self, client: &dyn Client) -> Result<Secret> {
        kubeconfig::fetch(client, self.layout.cluster.target(), "listClusterAdminCredential").await
    }

    /// Like [`admin_kubeconfig`](Self::admin_kubeconfig), for the one that signs users in through
    /// Entra ID where the cluster has it.
    pub async fn user_kubeconfig(&self, client: &dyn Client) -> Result<Secret> {
        kubeconfig::fetch(client, self.layout.cluster.target(), "listClusterUserCredential").await
    }

    fn own_pools(&self) -> &[AgentPool] {
        if self.pools == Pools::Included { &self.layout.pools } else { &[] }
    }

    fn system_pools(&self) -> Vec<String> {
        let system = self.layout.pools.iter().filter(|pool| pool.mode() == PoolMode::System);
        system.map(|pool| pool.id().name().to_owned()).collect()
    }

    fn recorded_pools(&self, survey: &Survey<'_>) -> BTreeSet<ResourceId> {
        let is_pool = |id: &&ResourceId| id.is_under(self.cluster_id()) && id.short_name().starts_with("agentPools/");
        survey.recorded().filter(is_pool).cloned().collect()
    }

    async fn add_pools(&self, survey: &Survey<'_>, graph: &mut Graph) -> Result<()> {
        let mut leaving = self.recorded_pools(survey);
        leaving.extend(self.remove_stray_seeds(survey, graph, &leaving).await?);
        for pool in &self.layout.pools {
            graph.add(Refined::new(pool, Descriptor::only_under_own_parent));
            match survey.purpose() {
                Purpose::Delete => leaving.insert(pool.id().clone()),
                _ => leaving.remove(pool.id()),
            };
        }
        let successors = match survey.purpose() {
            // These get a DELETE of their own only if the cluster stays, being somebody else's.
            Purpose::Delete => Successors::AnyBut(leaving.iter().map(|id| id.name().to_owned()).collect()),
            _ => Successors::Declared(self.system_pools()),
        };
        for pool in leaving {
            let cluster = self.layout.cluster.target().clone();
            graph.gate_removal(&pool, RemovalGuard { cluster, pool: pool.clone(), successors: successors.clone() });
        }
        Ok(())
    }

    /// A System pool is made by its cluster's create and recorded only afterwards. One that left
    /// the spec in between would never be pruned.
    async fn remove_stray_seeds(
        &self,
        survey: &Survey<'_>,
        graph: &mut Graph,
        recorded: &BTreeSet<ResourceId>,
    ) -> Result<Vec<ResourceId>> {
        let is_ours = survey.recorded().any(|id| id == self.cluster_id());
        let before: BTreeSet<String> = survey.recall(SEEDS_MEMO)?.filter(|_| is_ours).unwrap_or_default();
        let (mut seeds, mut strays) = (BTreeSet::from_iter(self.system_pools()), Vec::new());
        for name in before {
            let descriptor = AgentPool::new(self.cluster_id(), &name, AgentPoolSpec::default())?.describe();
            if self.layout.pools.iter().any(|pool| pool.id() == descriptor.id()) {
                seeds.insert(name);
            } else if !recorded.contains(descriptor.id())
                && (!nodes::is_quiet(survey) || self.may_hold_pool(survey, &name).await?)
            {
                seeds.insert(name);
                strays.push(descriptor.id().clone());
                graph.remove(descriptor);
            }
        }
        graph.remember(SEEDS_MEMO, &seeds)?;
        Ok(strays)
    }

    /// A new pool's own read may lag, but every body that its cluster has had since the create lists it.
    async fn may_hold_pool(&self, survey: &Survey<'_>, name: &str) -> Result<bool> {
        let cluster = survey.get(self.layout.cluster.target()).await?;
        Ok(cluster.is_none_or(|it| it.items("properties.agentPoolProfiles").iter().any(|pool| pool["name"] == name)))
    }

    async fn leave_pools_alone(&self, survey: &Survey<'_>, graph: &mut Graph) -> Result<()> {
        let cannot_create = survey.purpose() == Purpose::Apply
            && self.layout.pools.is_empty()
            && !survey.recorded().any(|id| id == self.cluster_id())
            && survey.get(self.layout.cluster.target()).await?.is_none();
        if cannot_create {
            return Err(Error::from_problems(ErrorKind::InvalidSpec, [Problem::new("pools", NO_SYSTEM_POOL)]));
        }
        // They were this scope's once, and have been handed over, not given up.
        for pool in self.recorded_pools(survey) {
            graph.disown(pool);
        }
        graph.forget(SEEDS_MEMO);
        Ok(())
    }

    /// A member has no tags, so one that the State does not hold is known by the cluster that it names.
    async fn add_fleet_member(&self, survey: &Survey<'_>, graph: &mut Graph, member: &FleetMember) -> Result<()> {
        let (cluster, is_apply) = (&self.layout.cluster, survey.purpose() == Purpose::Apply);
        let refusal = |cause| Error::new(ErrorKind::NotOwned, cause).with_resource(member.id());
        if survey.recorded().any(|id| id == member.id()) {
            graph.add(member.clone());
            return Ok(());
        }
        let is_brought = is_apply && survey.standing(&cluster.describe()).await? == Standing::Unmanaged;
        // While the cluster is being written the member waits anyway. The engine reports a failed read.
        let existing = match survey.activity(cluster.id()) {
            Some(_) => None,
            None => survey.get(member.describe().target()).await.ok().flatten(),
        };
        match existing.map(|existing| member.recognise(&existing, cluster.target())) {
            Some(None) if is_apply => graph.fail(refusal("it stands for another cluster: set spec.fleetsMember.name")),
            None if is_brought => graph.fail(refusal("the cluster is not ours to join to a fleet")),
            recognised => graph.add(recognised.flatten().unwrap_or_else(|| member.clone())),
        };
        Ok(())
    }
}

#[async_trait]
impl Scope for AksScope {
    fn owner(&self) -> &Owner {
        &self.owner
    }

    async fn graph(&self, survey: &Survey<'_>) -> Result<Graph> {
        let Layout { group, network, cluster, extensions, fleet_member, .. } = &*self.layout;
        let mut graph = Graph::new();
        add_all(&mut graph, [group].into_iter().chain(&network.group));
        // Nodes cannot move, so their network stays as it was made.
        graph.add(Refined::new(&network.vnet, Descriptor::root).fixing("properties.addressSpace"));
        graph.add(Refined::new(&network.subnet, Descriptor::root).fixing("properties.addressPrefix"));
        graph.add(cluster.clone());
        match self.pools {
            Pools::Included => self.add_pools(survey, &mut graph).await?,
            Pools::Elsewhere => self.leave_pools_alone(survey, &mut graph).await?,
        }
        add_all(&mut graph, &network.private_endpoints);
        for extension in extensions {
            graph.add(Refined::new(extension, Descriptor::only_under_own_parent));
        }
        if let Some(member) = fleet_member {
            self.add_fleet_member(survey, &mut graph, member).await?;
        }
        if survey.purpose() == Purpose::Apply {
            let pools = self.own_pools().iter().enumerate();
            let mut asked = vec![Asked::of_cluster(cluster)];
            asked.extend(pools.filter_map(|(index, pool)| Asked::of_pool(format!("pools[{index}].version"), pool)));
            versions::refuse_downgrades(survey, &mut graph, asked).await?;
            if self.pools == Pools::Included {
                nodes::find(survey, &mut graph, cluster.target(), self.own_pools()).await?;
            }
        }
        Ok(graph)
    }

    fn conditions(&self, report: &Report) -> Vec<Condition> {
        nodes::conditions(report)
    }
}

fn add_all<'a, S: ResourceSpec + Clone>(graph: &mut Graph, specs: impl IntoIterator<Item = &'a S>) {
    for spec in specs {
        graph.add(spec.clone());
    }
}
