//! What each type of identity signs in with.

use std::{
    env,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use capz::{
    Result, Secret,
    arm::{ClientCertificate, Credential},
};
use capz_kube::Object;
use sha2::{Digest, Sha256};

use super::{IdentityName, required};
use crate::{
    api::{AzureClusterIdentitySpec, IdentityType},
    blocked::{Cause, OrBlocked},
    cluster_api::is_name,
};

const SECRET_KEY: &str = "clientSecret";
const TOKEN_FILE_VARIABLE: &str = "AZURE_FEDERATED_TOKEN_FILE";
/// Where CAPZ's Deployment and the workload identity webhook put the pod's token.
const DEFAULT_TOKEN_FILE: &str = "/var/run/secrets/azure/tokens/azure-identity-token";
const MAX_FILE_BYTES: u64 = 1 << 20;

/// Differs whenever a new client is needed. It stays in memory.
pub(super) type Fingerprint = [u8; 32];

/// All that a credential is made from. Making one parses keys, so that waits until it has changed.
pub(super) struct SignIn {
    tenant_id: String,
    client_id: String,
    proof: Proof,
}

/// Where the program runs.
pub(super) enum Place {
    Pod { credentials_dir: Option<PathBuf> },
    Outside,
}

enum Proof {
    /// Not the identity's, but whatever the `AZURE_*` variables say.
    Environment,
    ClientSecret(String),
    Certificate(Vec<u8>),
    IdentityJson(Vec<u8>),
    PodToken,
    ManagedIdentity,
}

impl SignIn {
    pub(super) async fn read(
        name: &IdentityName,
        spec: &AzureClusterIdentitySpec,
        user: &Object,
        place: &Place,
    ) -> OrBlocked<Self> {
        let credentials_dir = match place {
            Place::Pod { credentials_dir } => credentials_dir.as_deref(),
            Place::Outside => None,
        };
        let invalid = |why: &str| name.blocked(Cause::IdentityInvalid, why);
        let file = |field: &str, path: &str| {
            read_within(credentials_dir, Path::new(path))
                .ok_or_else(|| invalid(&format!("spec.{field}: must be a file under the provider's --credentials-dir")))
        };
        let proof = match spec.identity_type {
            _ if matches!(place, Place::Outside) && spec.belongs_to_the_pod() => Proof::Environment,
            IdentityType::UserAssignedIdentityCredential => {
                let path = spec.user_assigned_identity_credentials_path.as_deref().unwrap_or_default();
                Proof::IdentityJson(file("userAssignedIdentityCredentialsPath", path)?)
            }
            // With no client ID, the metadata service would answer for the machine's default identity.
            _ if spec.client_id.trim().is_empty() => return Err(invalid("spec.clientID: is required")),
            IdentityType::UserAssignedMsi => Proof::ManagedIdentity,
            _ if spec.tenant_id.trim().is_empty() => return Err(invalid("spec.tenantID: is required")),
            IdentityType::WorkloadIdentity => Proof::PodToken,
            IdentityType::ServicePrincipal | IdentityType::ManualServicePrincipal => {
                let text = String::from_utf8(secret_of(name, spec, user).await?);
                Proof::ClientSecret(text.map_err(|_| invalid("its client secret is not text"))?)
            }
            IdentityType::ServicePrincipalCertificate => match spec.cert_path.as_deref().filter(|it| !it.is_empty()) {
                Some(path) => Proof::Certificate(file("certPath", path)?),
                None => Proof::Certificate(secret_of(name, spec, user).await?),
            },
        };
        Ok(Self { tenant_id: spec.tenant_id.clone(), client_id: spec.client_id.clone(), proof })
    }

    pub(super) fn credential(&self) -> Result<Credential> {
        let Self { tenant_id, client_id, proof } = self;
        Ok(match proof {
            Proof::Environment => Credential::from_env()?,
            Proof::ClientSecret(secret) => Credential::client_secret(tenant_id, client_id, secret),
            Proof::Certificate(bytes) => {
                Credential::client_certificate(tenant_id, client_id, ClientCertificate::from_bytes(bytes, None)?)
            }
            Proof::IdentityJson(json) => Credential::from_identity_json(json)?,
            Proof::PodToken => {
                let path = env::var_os(TOKEN_FILE_VARIABLE).filter(|path| !path.is_empty());
                Credential::workload_identity(
                    tenant_id,
                    client_id,
                    path.map_or(DEFAULT_TOKEN_FILE.into(), PathBuf::from),
                )
            }
            Proof::ManagedIdentity => Credential::user_assigned_identity(client_id),
        })
    }

    pub(super) fn client_secret(&self) -> Option<Secret> {
        match &self.proof {
            Proof::ClientSecret(secret) => Some(Secret::new(secret.as_str())),
            _ => None,
        }
    }

    pub(super) fn fingerprint(&self) -> Fingerprint {
        let (kind, bytes): (&str, &[u8]) = match &self.proof {
            Proof::ClientSecret(secret) => ("secret", secret.as_bytes()),
            Proof::Certificate(bytes) => ("certificate", bytes),
            Proof::IdentityJson(bytes) => ("json", bytes),
            Proof::Environment => ("environment", &[]),
            Proof::PodToken => ("token", &[]),
            Proof::ManagedIdentity => ("managed", &[]),
        };
        let parts = [self.tenant_id.as_bytes(), self.client_id.as_bytes(), kind.as_bytes(), bytes];
        parts.iter().fold(Sha256::new(), |hash, part| hash.chain_update(Sha256::digest(part))).finalize().into()
    }
}

/// The Secret must be beside the identity. Otherwise whoever can write an identity could use any namespace's.
async fn secret_of(identity: &IdentityName, spec: &AzureClusterIdentitySpec, user: &Object) -> OrBlocked<Vec<u8>> {
    let (reference, namespace) = (spec.client_secret.as_ref(), &identity.namespace);
    let Some(name) = reference.and_then(|it| it.name.as_deref()).filter(|name| is_name(name)) else {
        return Err(identity.blocked(Cause::IdentityInvalid, "spec.clientSecret.name: must name a Secret"));
    };
    if reference.and_then(|it| it.namespace.as_ref()).is_some_and(|it| !it.is_empty() && it != namespace) {
        let why = "spec.clientSecret.namespace: must be the identity's own; put the identity beside its Secret, \
                   and share it with allowedNamespaces";
        return Err(identity.blocked(Cause::IdentityInvalid, why));
    }
    // A namespace that is being deleted has lost its Secrets, and takes no new one.
    let way_out = match user.is_deleting() {
        true => {
            ". Put it back, or point the cluster's spec.identityRef at an identity elsewhere that allows this namespace"
        }
        false => "",
    };
    let missing = |why: &str| {
        identity.blocked(Cause::IdentitySecretNotFound, format_args!("Secret {namespace}/{name}: {why}{way_out}"))
    };
    let secret = required(user.secret(namespace, name).await, missing)?;
    let value = secret.data.and_then(|mut data| data.remove(SECRET_KEY)).filter(|value| !value.0.is_empty());
    value.map(|value| value.0).ok_or_else(|| missing("it has nothing under the key clientSecret"))
}

/// Every failure looks the same, so that an identity cannot be used to probe the pod's files.
fn read_within(folder: Option<&Path>, path: &Path) -> Option<Vec<u8>> {
    let (folder, path) = (folder?.canonicalize().ok()?, path.canonicalize().ok()?);
    if !path.starts_with(folder) || !path.is_file() {
        return None;
    }
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(MAX_FILE_BYTES).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::symlink};

    use super::*;

    #[test]
    fn no_path_leads_out_of_the_credentials_folder() {
        let root = tempfile::tempdir().unwrap();
        let (folder, outside) = (root.path().join("credentials"), root.path().join("credentials-of-others"));
        fs::create_dir(&folder).unwrap();
        fs::write(folder.join("own"), "own").unwrap();
        fs::write(&outside, "other").unwrap();
        symlink(&outside, folder.join("link")).unwrap();

        assert_eq!(read_within(Some(&folder), &folder.join("own")).unwrap(), b"own");
        assert_eq!(read_within(None, &folder.join("own")), None);
        for path in [outside, folder.join("../credentials-of-others"), folder.join("link"), folder.clone()] {
            assert_eq!(read_within(Some(&folder), &path), None, "{}", path.display());
        }
    }
}
