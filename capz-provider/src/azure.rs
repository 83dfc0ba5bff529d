//! The one Azure that the provider serves: one of Microsoft's clouds, another endpoint, or the simulator.

use std::time::Duration;

use capz::{
    Error, ErrorKind, Problem, Reconciler, ResourceId, Result,
    arm::{ArmClient, Cloud, Credential, Endpoint},
    machine::UserAssignedIdentity,
    sim::Simulator,
};
use serde_json::json;

use crate::args::TargetArgs;

const SIMULATED_OPERATION_TIME: Duration = Duration::from_secs(2);

/// One identity's way to Azure.
#[derive(Clone, Debug)]
pub(crate) struct Connection {
    pub(crate) reconciler: Reconciler,
    /// The reconciler's own, which can also sign in to an AKS cluster.
    pub(crate) client: ArmClient,
}

pub(crate) enum Azure {
    Cloud(Cloud),
    Endpoint(Endpoint),
    Simulator(Simulator),
}

impl Azure {
    pub(crate) fn new(args: &TargetArgs) -> Result<Self> {
        Ok(match &args.endpoint {
            Some(url) => Self::Endpoint(Endpoint::new(url, args.ca_cert.as_deref())?),
            None => Self::Cloud(args.cloud.clone()),
        })
    }

    pub(crate) fn simulated() -> Self {
        Self::Simulator(Simulator::new().without_log().with_operation_time(SIMULATED_OPERATION_TIME))
    }

    /// A reconciler with a client of its own, and so with its own tokens, listings and request budget.
    pub(crate) fn connect(&self, credential: Credential, resync: Duration) -> Result<Connection> {
        let client = match self {
            Self::Cloud(cloud) => ArmClient::builder(cloud.clone(), credential),
            Self::Endpoint(endpoint) => endpoint.client(credential)?,
            // The credential is dropped unused.
            Self::Simulator(simulator) => capz::sim::client(simulator)?,
        };
        // A resync comes up to a fifth late. With a listing of this age, drift still shows within two.
        let client = client.with_shared_listings(resync * 3 / 4);
        let client = client.with_user_agent(concat!("capz-provider/", env!("CARGO_PKG_VERSION"))).build()?;
        let mut reconciler = Reconciler::new(client.clone()).with_resync_interval(resync);
        if let Self::Simulator(simulator) = self {
            let clock = simulator.clone();
            reconciler = reconciler.with_clock(move || clock.now());
        }
        Ok(Connection { reconciler, client })
    }

    /// Refuses a spec that is meant for another cloud. Following it would let whoever writes an AzureCluster send a
    /// shared identity's secret to another cloud's authority.
    pub(crate) fn admit(&self, azure_environment: Option<&str>) -> Result<()> {
        let Self::Cloud(served) = self else { return Ok(()) };
        let cause = match cloud_of(azure_environment) {
            Ok(wanted) if wanted == *served => return Ok(()),
            Ok(wanted) => format!("it is {}, and the provider runs with --cloud {}", wanted.name(), served.name()),
            Err(unknown) => format!("{unknown}; any other cloud needs --endpoint"),
        };
        Err(Error::from_problems(ErrorKind::InvalidSpec, [Problem::new("spec.azureEnvironment", cause)]))
    }

    /// Templates name VM identities that their user makes beforehand, and nobody can reach the embedded simulator to
    /// do that. So it gets them here. What it refuses to make is reported as missing by whatever reads it next.
    pub(crate) fn simulate_vm_identities(&self, identities: &[UserAssignedIdentity], location: &str) {
        let Self::Simulator(simulator) = self else { return };
        let ids = identities.iter().map(|it| it.provider_id.trim_start_matches("azure://"));
        let ids = ids.filter_map(|id| id.parse::<ResourceId>().ok());
        for id in ids.filter(|id| id.is_a("Microsoft.ManagedIdentity/userAssignedIdentities")) {
            for id in id.parent().iter().chain([&id]).filter(|id| !simulator.contains(id.as_str())) {
                if let Err(error) = simulator.put(id.as_str(), json!({"location": location})) {
                    tracing::debug!(%id, %error, "not simulated");
                }
            }
        }
    }
}

/// The cloud that a spec's `azureEnvironment` names.
pub(crate) fn cloud_of(azure_environment: Option<&str>) -> Result<Cloud> {
    azure_environment.filter(|name| !name.is_empty()).map_or(Ok(Cloud::public()), str::parse)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spec_cannot_choose_another_cloud() {
        let public = Azure::Cloud(Cloud::public());
        for same in [None, Some(""), Some("AzurePublicCloud")] {
            public.admit(same).unwrap();
        }
        for other in ["AzureChinaCloud", "AzureMoonCloud"] {
            assert_eq!(public.admit(Some(other)).unwrap_err().problems()[0].path(), "spec.azureEnvironment");
        }
        assert!(Azure::Cloud(Cloud::china()).admit(None).is_err());
    }

    #[test]
    fn another_endpoint_never_gets_a_managed_identitys_token() {
        let azure = Azure::Endpoint(Endpoint::new("https://localhost:1", None).unwrap());
        let error = azure.connect(Credential::user_assigned_identity("client"), Duration::from_secs(600)).unwrap_err();
        assert!(error.message().contains("managed identity"), "{error}");
    }
}
