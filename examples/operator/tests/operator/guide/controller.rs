use std::{sync::Arc, time::Duration};

use capz::{
    BlockedScope, Coalescer, Error, ErrorKind, Owner, Reconciler, Revision, Scope, State, Store,
    arm::{ArmClient, Cloud, Credential},
    cluster::{ClusterScope, ClusterSpec},
    conditions::Conditions,
};
use futures::StreamExt;
use kube::{
    Api, Client, CustomResource, CustomResourceExt, ResourceExt,
    api::{Patch, PatchParams},
    runtime::{Controller, controller::Action, finalizer, watcher},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

#[derive(Clone, Debug, CustomResource, Serialize, Deserialize, JsonSchema)]
#[kube(group = "guide.example.com", version = "v1", kind = "Network", namespaced, status = "NetworkStatus")]
pub(crate) struct NetworkSpec {
    azure: ClusterSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct NetworkStatus {
    conditions: Conditions,
    observed_generation: Option<i64>,
}

const STATE: &str = "guide.example.com/state";

struct AnnotationStore {
    api: Api<Network>,
    network: Network,
}

#[capz::async_trait]
impl Store for AnnotationStore {
    async fn load(&mut self) -> capz::Result<State> {
        self.network.annotations().get(STATE).map_or_else(|| Ok(State::new()), |json| State::from_json(json))
    }

    async fn save(&mut self, state: &State) -> capz::Result<()> {
        let version = self.network.resource_version();
        let patch =
            Patch::Merge(json!({"metadata": {"resourceVersion": version, "annotations": {STATE: state.to_json()}}}));
        let saved = self.api.patch(&self.network.name_any(), &PatchParams::default(), &patch).await;
        self.network = saved.map_err(kube_error)?;
        Ok(())
    }
}

fn kube_error(error: kube::Error) -> Error {
    let is_conflict = matches!(&error, kube::Error::Api(status) if status.is_conflict());
    Error::new(if is_conflict { ErrorKind::Conflict } else { ErrorKind::Unavailable }, error.to_string())
}

async fn pass(api: &Api<Network>, name: &str, reconciler: &Reconciler) -> capz::Result<Action> {
    // The controller's cache can be behind our own last save.
    let network = api.get(name).await.map_err(kube_error)?;
    let owner = Owner::for_object(name, &network.namespace().unwrap_or_default(), name);
    let scope: Box<dyn Scope> = match ClusterScope::new(owner.clone(), &network.spec.azure) {
        Ok(scope) => Box::new(scope),
        Err(invalid) => Box::new(BlockedScope::new(owner, invalid)),
    };

    let mut store = AnnotationStore { api: api.clone(), network: network.clone() };
    let is_deleting = network.metadata.deletion_timestamp.is_some();
    let report = match is_deleting {
        true => reconciler.delete(&*scope, &mut store).await,
        false => reconciler.apply(&*scope, &mut store).await,
    };

    let before = network.status.unwrap_or_default();
    let conditions = report.conditions().clone().following(&before.conditions);
    let status = NetworkStatus { conditions, observed_generation: network.metadata.generation };
    if status != before && !report.is_deferred() {
        let patch = Patch::Merge(json!({"status": status}));
        api.patch_status(name, &PatchParams::default(), &patch).await.map_err(kube_error)?;
    }

    // kube-rs removes the finalizer on any `Ok`, so an unfinished delete must be an `Err`.
    let report = if is_deleting { report.into_result()? } else { report };
    Ok(Action::requeue(report.requeue_after()))
}

struct Context {
    client: Client,
    reconciler: Reconciler,
    coalescer: Coalescer<Option<String>>,
}

async fn reconcile(network: Arc<Network>, context: Arc<Context>) -> Result<Action, finalizer::Error<Error>> {
    let api = Api::namespaced(context.client.clone(), &network.namespace().unwrap_or_default());
    let (name, uid) = (network.name_any(), network.uid());
    let revision = Revision::from_metadata(network.metadata.generation, network.metadata.deletion_timestamp.as_ref());
    let coalesced = context.coalescer.run(uid, revision, pass(&api, &name, &context.reconciler), Action::requeue);
    finalizer(&api, "guide.example.com/azure", network, |_| coalesced).await
}

fn retry(_: Arc<Network>, error: &finalizer::Error<Error>, _: Arc<Context>) -> Action {
    let asked = match error {
        finalizer::Error::ApplyFailed(error) | finalizer::Error::CleanupFailed(error) => error.requeue_after(),
        _ => None,
    };
    Action::requeue(asked.unwrap_or(Duration::from_secs(5)))
}

pub(crate) async fn run(client: Client, reconciler: Reconciler) {
    let controller = Controller::new(Api::all(client.clone()), watcher::Config::default());
    let context = Context { client, reconciler, coalescer: Coalescer::new(Duration::from_secs(2)) };
    controller.run(reconcile, retry, Arc::new(context)).for_each(|result| async move { println!("{result:?}") }).await;
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let reconciler = match std::env::args().nth(1).as_deref() {
        Some("crd") => {
            println!("{}", json!(Network::crd()));
            return Ok(());
        }
        Some("sim") => capz::sim::reconciler(&capz::sim::Simulator::new())?,
        Some("azure") => Reconciler::new(ArmClient::builder(Cloud::public(), Credential::from_env()?).build()?),
        _ => anyhow::bail!("expected crd, sim or azure"),
    };
    run(Client::try_default().await?, reconciler).await;
    Ok(())
}
