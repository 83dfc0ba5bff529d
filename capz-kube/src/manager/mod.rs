//! Runs controllers under one Lease, with health, metrics and a graceful end.

mod controller;
mod edits;
mod http;
mod lease;
mod queue;
mod ticket;

use std::{fmt, net::SocketAddr, num::NonZeroU16, sync::Arc, time::Duration};

use capz_async::{Error, ErrorKind, Reconciler, Result};
use futures::{
    FutureExt,
    future::{BoxFuture, Shared, join_all},
};
use kube::{
    Client,
    api::{ApiResource, ListParams},
    runtime::events::Recorder,
};

pub use self::controller::Controller;
pub(crate) use self::ticket::Ticket;
use self::{controller::Runner, lease::Election};
use crate::{
    Kind,
    reconcile::{Adoption, KindController},
    sim_guard::SimGuard,
    state::{STATE, STATE_MISSING, STATE_OF},
    watch::SharedWatches,
};

const CONCURRENCY: NonZeroU16 = NonZeroU16::MIN.saturating_add(15);
const COALESCING: Duration = Duration::from_secs(2);
/// A pass waits for no operation, but may send many requests, of which each may take a minute.
const PASS_TIMEOUT: Duration = Duration::from_secs(15 * 60);

type Shutdown = Shared<BoxFuture<'static, ()>>;
type Start = Box<dyn FnOnce(Settings) -> Runner + Send>;

/// Runs controllers while this replica leads.
///
/// # Guarantees
///
/// - An object has one pass at a time, and each reads it from the API server.
/// - Should two replicas ever lead at once, only one of them can save a State, and so only one writes to Azure.
/// - An object at rest causes no write.
/// - Edits and unfinished objects go before those at rest.
pub struct Manager {
    settings: Settings,
    listener: Option<SocketAddr>,
    is_elected: bool,
    controllers: Vec<Start>,
    /// Each kind that has a State, with its finalizer.
    kinds: Vec<(ApiResource, String)>,
    /// The cloud that stands in for Azure, if one does.
    simulator: Option<String>,
}

/// What all controllers share.
#[derive(Clone)]
struct Settings {
    name: String,
    client: Client,
    recorder: Recorder,
    namespace: Option<String>,
    selector: Option<String>,
    concurrency: NonZeroU16,
    coalescing: Duration,
    pass_timeout: Duration,
    adoption: Adoption,
    guard: Option<Arc<SimGuard>>,
}

impl Manager {
    /// `name` is that of its Lease, which lies in the client's default namespace, and is shown in Events and `managedFields`.
    pub fn new(name: &str, client: Client) -> Self {
        let settings = Settings {
            name: name.to_owned(),
            recorder: Recorder::new(client.clone(), name.into()),
            client,
            namespace: None,
            selector: None,
            concurrency: CONCURRENCY,
            coalescing: COALESCING,
            pass_timeout: PASS_TIMEOUT,
            adoption: Adoption::DEFAULT,
            guard: None,
        };
        Self { settings, listener: None, is_elected: true, controllers: Vec::new(), kinds: Vec::new(), simulator: None }
    }

    /// Watches one namespace, so that a Role is enough. Each namespace has a Lease of its own.
    #[must_use]
    pub fn with_namespace(mut self, namespace: impl Into<String>) -> Self {
        self.settings.namespace = Some(namespace.into());
        self
    }

    /// Reconciles only the objects that match a label selector. Each selector has a Lease of its own.
    #[must_use]
    pub fn with_selector(mut self, labels: impl Into<String>) -> Self {
        self.settings.selector = Some(labels.into());
        self
    }

    /// Serves `/healthz`, `/readyz` and `/metrics`. The last is left out if the program has a metrics recorder already.
    #[must_use]
    pub fn with_listener(mut self, address: SocketAddr) -> Self {
        self.listener = Some(address);
        self
    }

    /// How many objects of each kind have a pass at once, and as many again in each [lane](crate::Object::join_lane).
    /// Objects at rest get half of that. The default is 16.
    #[must_use]
    pub fn with_concurrency(mut self, passes: NonZeroU16) -> Self {
        self.settings.concurrency = passes;
        self
    }

    /// The least time between passes over an object whose spec is unchanged. The default is 2 seconds.
    #[must_use]
    pub fn with_coalescing(mut self, window: Duration) -> Self {
        self.settings.coalescing = window;
        self
    }

    /// How long a pass may take before it is dropped and begun again. The default is 15 minutes.
    #[must_use]
    pub fn with_pass_timeout(mut self, limit: Duration) -> Self {
        self.settings.pass_timeout = limit;
        self
    }

    /// Says that the kinds act on the simulator behind `reconciler`. The manager then fails, at its start or as soon as
    /// it reads one, on an object whose resources may be real: one whose State is another cloud's, lost or unreadable.
    #[must_use]
    pub fn simulated_by(mut self, reconciler: &Reconciler) -> Self {
        self.simulator = Some(reconciler.client().cloud_id());
        self
    }

    /// Refuses the annotations that adopt or move, as is the default, with a reason of your own. It ends the sentence
    /// "It cannot be taken over, since", so name the flag or the [policy](Kind::policy) that would allow it.
    #[must_use]
    pub fn refusing_adoption(mut self, reason: &'static str) -> Self {
        self.settings.adoption = Adoption::Refused(reason);
        self
    }

    /// Lets an object's annotations take resources that were not made for it. Whoever can create an object can then
    /// take whatever its reconciler can reach.
    #[must_use]
    pub fn allowing_adoption(mut self) -> Self {
        self.settings.adoption = Adoption::Allowed;
        self
    }

    /// Starts at once, with no Lease.
    #[must_use]
    pub fn without_election(mut self) -> Self {
        self.is_elected = false;
        self
    }

    /// Reconciles the objects of a kind with Azure.
    #[must_use]
    pub fn with_kind(mut self, kind: impl Kind) -> Self {
        self.kinds.push((kind.resource(), kind.finalizer().to_owned()));
        self.controllers.push(Box::new(|settings| {
            let own = [STATE, STATE_OF, STATE_MISSING].iter().chain(kind.annotations_while_active());
            let own = own.chain(kind.own_annotations()).map(ToString::to_string).collect();
            let controller = KindController { kind, recorder: settings.recorder.clone(), adoption: settings.adoption };
            Runner::new(Box::new(controller), own, settings)
        }));
        self
    }

    /// Runs a controller that has no scope.
    #[must_use]
    pub fn with_controller(mut self, controller: impl Controller) -> Self {
        self.controllers.push(Box::new(|settings| Runner::new(Box::new(controller), Vec::new(), settings)));
        self
    }

    /// [`run_until`](Self::run_until) the process gets SIGTERM or SIGINT.
    pub async fn run(self) -> Result<()> {
        let signal =
            stop_signal().map_err(|cause| Error::new(ErrorKind::Other, format!("cannot catch signals: {cause}")))?;
        self.run_until(signal).await
    }

    /// Runs until `shutdown`, lets the passes under way end, and frees the Lease. Operations carry on in Azure, and the
    /// next leader follows them.
    ///
    /// If the Lease is lost, it drops the passes where they stand and fails. The process should then exit.
    pub async fn run_until(mut self, shutdown: impl Future<Output = ()> + Send + 'static) -> Result<()> {
        let Some(cloud) = self.simulator.take() else { return self.serve(shutdown).await };
        let guard = Arc::new(SimGuard::new(cloud, std::mem::take(&mut self.kinds)));
        let Settings { client, namespace, selector, .. } = &self.settings;
        let served = ListParams { label_selector: selector.clone(), ..ListParams::default() };
        let mut shutdown = shutdown.boxed();
        tokio::select! {
            checked = guard.check_all(client, namespace.as_deref().unwrap_or_default(), &served) => checked?,
            () = &mut shutdown => return Ok(()),
        }
        self.settings.guard = Some(Arc::clone(&guard));
        let watching = Arc::clone(&guard);
        let ended = self.serve(async move {
            tokio::select! { () = shutdown => {}, () = watching.refused() => {} }
        });
        let ended = ended.await;
        guard.verdict().and(ended)
    }

    async fn serve(self, shutdown: impl Future<Output = ()> + Send + 'static) -> Result<()> {
        let Self { settings, listener, is_elected, controllers, .. } = self;
        let shutdown = shutdown.inspect(|()| tracing::info!("shutting down")).boxed().shared();
        let election = is_elected.then(|| Arc::new(Election::new(&settings)));
        let _server = match listener {
            Some(address) => Some(http::serve(address, election.clone()).await?),
            None => None,
        };
        let work = run_all(controllers, &settings, shutdown.clone());
        let Some(election) = election else { return work.map(Ok).await };
        let won_at = tokio::select! {
            won_at = election.win() => won_at,
            () = shutdown => return Ok(()),
        };
        tokio::select! {
            biased;
            lost = election.hold(won_at) => return Err(lost),
            () = work => {}
        }
        election.resign().await
    }
}

async fn run_all(controllers: Vec<Start>, settings: &Settings, shutdown: Shutdown) {
    let mut runners: Vec<_> = controllers.into_iter().map(|start| start(settings.clone())).collect();
    let mut watches = SharedWatches::default();
    runners.iter_mut().for_each(|runner| runner.subscribe(&mut watches));
    let running = join_all(runners.into_iter().map(|runner| runner.run(watches.unlisted(), shutdown.clone())));
    tokio::select! {
        _ = running => {}
        () = watches.run(&settings.client, settings.namespace.as_deref()) => {}
    }
}

impl fmt::Debug for Manager {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Settings { name, namespace, selector, .. } = &self.settings;
        let mut fields = f.debug_struct("Manager");
        fields.field("name", name).field("namespace", namespace).field("selector", selector).finish_non_exhaustive()
    }
}

#[cfg(unix)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    Ok(tokio::signal::ctrl_c().map(drop))
}
