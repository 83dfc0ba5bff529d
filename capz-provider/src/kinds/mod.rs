//! A controller for each kind. Each reads what Cluster API says about an object, has `capz-manifest` make the scope,
//! and reports what the pass found. `capz-kube` does the rest.

pub(crate) mod adoption;
mod aks;
mod cluster;
mod machine;
mod machine_template;
mod membership;
mod networks;
mod pool;
mod status;

use std::time::Duration;

use capz::{
    Owner, Reconciler, Result,
    cluster::ClusterOptions,
    manifest::{LiveLoader, ObjectName, OwnerPrefix},
};
use capz_kube::{Object, Watch};
use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::api::ApiResource;
use serde_json::Value;

pub(crate) use self::aks::{ControlPlanes, ManagedClusters, ManagedPools};
pub(crate) use self::pool::{OrphanedPoolMachines, Pools};
pub(crate) use self::{
    cluster::Clusters,
    machine::{Machines, PLACEMENT_ANNOTATION},
    machine_template::MachineTemplates,
};
use crate::{
    args::{RunArgs, TargetArgs},
    azure::Azure,
    blocked::{Blocked, OrBlocked},
    cluster_api::{self, CoreKind, CoreObject},
    identity::{self, Identities, IdentityName, Session},
};

/// What the controllers share.
pub(crate) struct Provider {
    azure: Azure,
    identities: Identities,
    loader: LiveLoader,
    networks: networks::Networks,
    resync: Duration,
    /// The one namespace that is served, if not all are.
    namespace: Option<String>,
    adopts: bool,
    purpose: Purpose,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Purpose {
    Serve,
    /// Only scopes are made, as they would be once every Cluster was resumed and told to adopt.
    Rehearse,
}

impl Provider {
    pub(crate) fn new(args: &RunArgs) -> Result<Self> {
        Ok(Self {
            azure: if args.sim { Azure::simulated() } else { Azure::new(&args.target)? },
            loader: loader(&args.target, args.owner_prefix.as_ref()),
            identities: Identities::new(args.credentials_dir.clone(), args.resync),
            networks: networks::Networks::new(),
            resync: args.resync,
            namespace: args.namespace.clone(),
            adopts: args.adopt,
            purpose: Purpose::Serve,
        })
    }

    /// One that plans, outside the management cluster.
    pub(crate) fn rehearsing(target: &TargetArgs, owner_prefix: Option<&OwnerPrefix>) -> Result<Self> {
        Ok(Self {
            azure: Azure::new(target)?,
            identities: Identities::outside_the_pod(),
            loader: loader(target, owner_prefix),
            networks: networks::Networks::new(),
            resync: Duration::ZERO,
            namespace: None,
            adopts: false,
            purpose: Purpose::Rehearse,
        })
    }

    fn pause<'a>(&self, object: &Object, owners: impl IntoIterator<Item = &'a CoreObject>) -> Option<String> {
        cluster_api::pause(object, owners).filter(|_| self.purpose == Purpose::Serve)
    }

    /// A reconciler for the embedded simulator, if that is what it acts on.
    pub(crate) fn simulator(&self) -> Result<Option<Reconciler>> {
        match &self.azure {
            Azure::Simulator(simulator) => capz::sim::reconciler(simulator).map(Some),
            _ => Ok(None),
        }
    }

    /// What every kind depends on.
    fn watches(&self) -> Vec<Watch> {
        let mut watches = vec![
            CoreKind::Cluster.watch(),
            Watch::fields(identity::resource(), &["/spec", "/metadata/deletionTimestamp"]),
            Watch::metadata(ApiResource::erase::<Secret>(&())),
        ];
        // A Role cannot grant a list of namespaces.
        if self.namespace.is_none() {
            watches.push(Watch::fields(ApiResource::erase::<Namespace>(&()), &["/metadata/labels"]));
        }
        watches
    }

    fn owner(&self, kind: &str, object: &Object, cluster_name: &str) -> Owner {
        self.loader.owner(cluster_name, &ObjectName::new(kind, object.namespace(), object.name()))
    }

    /// Signs `user` in as its AzureCluster's `spec` says. A delete that has lost the reference goes by the last one.
    async fn session(&self, user: &Object, spec: OrBlocked<&Value>) -> Result<OrBlocked<Session>> {
        let environment = spec.as_ref().map_or(Ok(()), |spec| self.azure.admit(spec["azureEnvironment"].as_str()));
        let subscription = spec.as_ref().ok().and_then(|spec| spec["subscriptionID"].as_str()).unwrap_or_default();
        let named = spec.and_then(|spec| IdentityName::in_spec(spec, user.namespace()));
        let named = named.or_else(|why| IdentityName::last_used_by(user).filter(|_| user.is_deleting()).ok_or(why));
        let session = match environment.map_err(Blocked::from).and(named) {
            Ok(name) => {
                user.join_lane(&format!("{name} {subscription}")).await?;
                self.identities.session(user, &name, &self.azure).await
            }
            Err(blocked) => Err(blocked),
        };
        match &session {
            // The API server's passing trouble is no news about the object.
            Err(blocked) if blocked.is_transient() => Err(blocked.into()),
            _ => Ok(session),
        }
    }
}

fn loader(target: &TargetArgs, owner_prefix: Option<&OwnerPrefix>) -> LiveLoader {
    let options = target.dns_suffix.iter().fold(ClusterOptions::new(), ClusterOptions::with_dns_suffix);
    let loader = LiveLoader::new().with_cluster_options(options);
    owner_prefix.cloned().into_iter().fold(loader, LiveLoader::with_owner_prefix)
}
