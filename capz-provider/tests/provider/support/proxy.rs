//! Stands between the provider and the API server, to record its requests and to hold back answers.

use std::{
    fs,
    path::Path,
    sync::{Arc, Mutex},
};

use http_body_util::BodyExt;
use hyper::{
    Method, Request, Response, StatusCode,
    body::{Body, Bytes, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use kube::Client;
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::{net::TcpListener, sync::oneshot};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct KubeRequest {
    pub(crate) method: Method,
    pub(crate) path: String,
    pub(crate) status: StatusCode,
    pub(crate) changes_spec: bool,
}

impl KubeRequest {
    /// Renewing the Lease does not count.
    pub(crate) fn is_write(&self) -> bool {
        self.method != Method::GET && !self.path.contains("/leases")
    }
}

type Trap = (Box<dyn FnMut(&KubeRequest) -> bool + Send>, oneshot::Sender<()>);

#[derive(Default)]
struct Record {
    requests: Vec<KubeRequest>,
    trap: Option<Trap>,
    are_watches_silent: bool,
}

pub(crate) struct Proxy {
    kubeconfig: NamedTempFile,
    record: Arc<Mutex<Record>>,
}

impl Proxy {
    /// Every request goes on with the credentials of `client`.
    pub(crate) async fn start(client: Client, namespace: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "proxy",
            "clusters": [{"name": "proxy", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}}],
            "users": [{"name": "proxy", "user": {}}],
            "contexts": [{"name": "proxy", "context": {"cluster": "proxy", "user": "proxy", "namespace": namespace}}],
        });
        let proxy = Self { kubeconfig: NamedTempFile::new().unwrap(), record: Arc::default() };
        fs::write(&proxy.kubeconfig, config.to_string()).unwrap();
        let record = proxy.record.clone();
        tokio::spawn(async move {
            loop {
                let (stream, _) = listener.accept().await.unwrap();
                stream.set_nodelay(true).unwrap();
                let (client, record) = (client.clone(), record.clone());
                let service = service_fn(move |request| forward(client.clone(), record.clone(), request));
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            }
        });
        proxy
    }

    pub(crate) fn kubeconfig(&self) -> &Path {
        self.kubeconfig.path()
    }

    pub(crate) fn requests(&self) -> Vec<KubeRequest> {
        self.record.lock().unwrap().requests.clone()
    }

    pub(crate) fn writes(&self) -> Vec<KubeRequest> {
        self.requests().into_iter().filter(KubeRequest::is_write).collect()
    }

    /// What RBAC, a schema or an admission policy did not let through.
    pub(crate) fn refused(&self) -> Vec<KubeRequest> {
        let refusals = [StatusCode::FORBIDDEN, StatusCode::UNPROCESSABLE_ENTITY];
        self.requests().into_iter().filter(|it| refusals.contains(&it.status)).collect()
    }

    /// The first request that `picks` takes effect, and is never answered. The receiver hears of it.
    pub(crate) fn hang_after(&self, picks: impl FnMut(&KubeRequest) -> bool + Send + 'static) -> oneshot::Receiver<()> {
        let (sender, receiver) = oneshot::channel();
        self.record.lock().unwrap().trap = Some((Box::new(picks), sender));
        receiver
    }

    /// From now on no watch shows anything, and none fails.
    pub(crate) fn silence_watches(&self) {
        self.record.lock().unwrap().are_watches_silent = true;
    }
}

async fn forward(
    client: Client,
    record: Arc<Mutex<Record>>,
    request: Request<Incoming>,
) -> Result<Response<impl Body<Data = Bytes, Error = kube::Error>>, Box<dyn std::error::Error + Send + Sync>> {
    let (mut head, body) = request.into_parts();
    head.headers.remove("host");
    let (method, path) = (head.method.clone(), head.uri.path().to_owned());
    let is_watch = head.uri.query().is_some_and(|query| query.contains("watch=true"));
    let body = body.collect().await?.to_bytes();
    let changes_spec = serde_json::from_slice::<Value>(&body).is_ok_and(|it| it.get("spec").is_some());
    let changes_spec = changes_spec && !path.ends_with("/status");
    let response = client.send(Request::from_parts(head, body.into())).await?;
    let request = KubeRequest { method, path, status: response.status(), changes_spec };
    let sprung = {
        let mut record = record.lock().unwrap();
        record.requests.push(request.clone());
        record.trap.take_if(|(picks, _)| picks(&request))
    };
    if let Some((_, sender)) = sprung {
        sender.send(()).ok();
        std::future::pending::<()>().await;
    }
    let audible = move |data| if is_watch && record.lock().unwrap().are_watches_silent { Bytes::new() } else { data };
    Ok(response.map(|body| body.map_frame(move |frame| frame.map_data(&audible))))
}
