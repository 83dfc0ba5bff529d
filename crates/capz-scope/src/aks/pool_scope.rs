use std::time::Duration;

use async_trait::async_trait;
use capz_async::{
    Context, Descriptor, Desired, Error, Graph, Owner, Purpose, Removal, Report, ResourceId, ResourceSpec, Result,
    Scope, Survey,
};
use capz_conditions::Condition;
use capz_services::aks::AgentPool;

use super::{
    AgentPoolOutputs, AksScope, NodePool,
    guard::{RemovalGuard, Successors},
    nodes,
    versions::{self, Asked},
};
use crate::validate::Problems;

const CLUSTER_MISSING: Duration = Duration::from_secs(20);

/// One pool, reconciled apart from its cluster, with a State of its own.
///
/// It waits for the cluster and never writes it. The cluster's scope should be
/// [`control_plane_only`](AksScope::control_plane_only).
#[derive(Clone, Debug)]
pub struct AgentPoolScope {
    owner: Owner,
    cluster: AksScope,
    pool: AgentPool,
    removal: Removal,
}

impl AgentPoolScope {
    /// Applies the defaults and validates. The error lists every [problem](Error::problems).
    pub fn new(owner: Owner, cluster: &AksScope, pool: &NodePool) -> Result<Self> {
        let mut problems = Problems::default();
        let pool = cluster.layout.site.pool(&mut problems, "", pool)?;
        problems.finish()?;
        Ok(Self { owner, cluster: cluster.clone(), pool, removal: Removal::Delete })
    }

    /// Says that the cluster is being deleted, or is about to be. A delete then finishes at once
    /// and leaves the pool to go with the cluster, even if it is the last System pool.
    #[must_use]
    pub fn going_with_cluster(self) -> Self {
        Self { removal: Removal::Retain, ..self }
    }

    /// The agent pool.
    pub fn pool_id(&self) -> &ResourceId {
        self.pool.id()
    }

    /// What a pass found out, for the host's status.
    pub fn outputs(&self, report: &Report) -> AgentPoolOutputs {
        AgentPoolOutputs::new(&self.pool, report)
    }
}

#[async_trait]
impl Scope for AgentPoolScope {
    fn owner(&self) -> &Owner {
        &self.owner
    }

    async fn graph(&self, survey: &Survey<'_>) -> Result<Graph> {
        let (cluster, id) = (self.cluster.layout.cluster.target(), self.pool_id());
        // A pool carries no owner tag. It is ours if its cluster is our cluster's owner's.
        let descriptor = self.pool.describe().owned_as(self.cluster.owner().clone()).removal(self.removal).root();
        let mut graph = Graph::new();
        graph.add(Described { descriptor, pool: self.pool.clone() });
        if survey.purpose() == Purpose::Delete {
            let successors = Successors::AnyBut(Vec::new());
            graph.gate_removal(id, RemovalGuard { cluster: cluster.clone(), pool: id.clone(), successors });
            return Ok(graph);
        }
        if nodes::is_quiet(survey) && survey.get(cluster).await?.is_none() {
            return Err(Error::unfinished(
                format!("waiting for {} to exist", cluster.id().short_name()),
                CLUSTER_MISSING,
            ));
        }
        graph.observe(self.cluster.layout.cluster.describe());
        versions::refuse_downgrades(survey, &mut graph, Asked::of_pool("version".to_owned(), &self.pool)).await?;
        nodes::find(survey, &mut graph, cluster, std::slice::from_ref(&self.pool)).await?;
        Ok(graph)
    }

    fn conditions(&self, report: &Report) -> Vec<Condition> {
        nodes::conditions(report)
    }
}

/// A pool under another descriptor.
struct Described {
    descriptor: Descriptor,
    pool: AgentPool,
}

impl ResourceSpec for Described {
    fn describe(&self) -> Descriptor {
        self.descriptor.clone()
    }

    fn desired(&self, cx: &Context<'_>) -> Result<Desired> {
        self.pool.desired(cx)
    }
}
