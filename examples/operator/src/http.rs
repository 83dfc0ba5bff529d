//! `/healthz`, `/readyz` and `/metrics`.

use std::{future::ready, net::SocketAddr, sync::Arc, time::Duration};

use anyhow::Context;
use axum::{Router, http::StatusCode, routing::get};
use metrics_exporter_prometheus::PrometheusBuilder;
use tokio::net::TcpListener;

use crate::lease::Election;

const UPKEEP: Duration = Duration::from_secs(5);

/// Starts serving in the background. capz records its own metrics through the recorder installed here.
pub(crate) async fn serve(address: SocketAddr, election: Arc<Election>) -> anyhow::Result<()> {
    let metrics = PrometheusBuilder::new().install_recorder()?;
    let samples = metrics.clone();
    // Otherwise samples pile up for as long as nobody scrapes.
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(UPKEEP).await;
            samples.run_upkeep();
        }
    });
    // A standby is ready too, or a rolling update of the Deployment would wait for ever.
    let readiness = move || match election.is_in_touch() {
        true => ready((StatusCode::OK, "ok\n")),
        false => ready((StatusCode::SERVICE_UNAVAILABLE, "the Lease cannot be read\n")),
    };
    let routes = Router::new()
        .route("/healthz", get(|| ready("ok\n")))
        .route("/readyz", get(readiness))
        .route("/metrics", get(move || ready(metrics.render())));
    let listener = TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    tracing::info!("listening on {}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(())
}
