//! The fields of Cluster API's own kinds that matter to Azure. They are the same in v1beta1 and v1beta2.

use serde::Deserialize;

use crate::{manifest::yaml::shown, validate::Problems};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Reference {
    pub(super) kind: String,
    pub(super) name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Cluster {
    pub(super) paused: bool,
    pub(super) cluster_network: ClusterNetwork,
    pub(super) infrastructure_ref: Reference,
    pub(super) control_plane_ref: Reference,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ClusterNetwork {
    pub(super) api_server_port: Option<u16>,
    pub(super) pods: Ranges,
    pub(super) services: Ranges,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Ranges {
    pub(super) cidr_blocks: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Machine {
    pub(super) cluster_name: String,
    pub(super) version: String,
    pub(super) failure_domain: String,
    pub(super) bootstrap: Bootstrap,
    pub(super) infrastructure_ref: Reference,
}

impl Machine {
    pub(super) fn check(&self, problems: &mut Problems, path: &str) {
        let is_valid = self.version.is_empty() || semver::Version::parse(self.version.trim_start_matches('v')).is_ok();
        let cause = format!("{} is not a Kubernetes version such as v1.34.3", shown(&self.version));
        problems.require(is_valid, format_args!("{path}.version"), cause);
        if !self.failure_domain.is_empty() {
            problems.zone(format_args!("{path}.failureDomain"), &self.failure_domain);
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Bootstrap {
    data_secret_name: String,
    config_ref: Reference,
}

impl Bootstrap {
    /// A bootstrap provider names its Secret after its config.
    pub(super) fn secret_name(&self) -> Option<&str> {
        [&self.data_secret_name, &self.config_ref.name].into_iter().find(|name| !name.is_empty()).map(|name| &**name)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct MachinePool {
    pub(super) cluster_name: String,
    replicas: Option<u32>,
    pub(super) failure_domains: Vec<String>,
    pub(super) template: Template<Machine>,
}

impl MachinePool {
    pub(super) fn replicas(&self) -> u32 {
        self.replicas.unwrap_or(1)
    }
}

#[derive(Default, Deserialize)]
pub(super) struct Template<T> {
    pub(super) spec: T,
    #[serde(default, rename = "metadata")]
    _metadata: serde::de::IgnoredAny,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Secret {
    pub(super) data: SecretData,
    pub(super) string_data: SecretData,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct SecretData {
    pub(super) value: Option<String>,
}
