use capz::{
    aks::AksScope,
    manifest::{Manifest, Printable},
};

use crate::{
    args::{KubeconfigArgs, Leave},
    exit::{Exit, Failure, Finished},
    session::Session,
    terminal,
};

pub(crate) async fn kubeconfig(args: &KubeconfigArgs) -> Finished {
    let session = Session::open(&args.common, &Leave::default(), |manifest| only_aks_cluster(manifest).map(drop))?;
    let (cluster, client) = (only_aks_cluster(&session.manifest)?, session.reconciler.client());
    let fetched =
        if args.admin { cluster.admin_kubeconfig(client).await } else { cluster.user_kubeconfig(client).await };
    let kubeconfig = fetched.map_err(Failure::failed)?;
    let lines = kubeconfig.expose_str().unwrap_or_default().lines();
    terminal::print(lines.map(|line| format!("{}\n", Printable(line))).collect::<String>()).map(|()| Exit::Done)
}

fn only_aks_cluster(manifest: &Manifest) -> Finished<&AksScope> {
    match Vec::from_iter(manifest.aks_clusters())[..] {
        [(cluster, _)] => Ok(cluster),
        [] => Err(Failure::bad_input("there is no AzureManagedControlPlane, and only AKS hands out a kubeconfig")),
        _ => Err(Failure::bad_input("there are several AKS clusters")
            .with_hint("choose with --only AzureManagedControlPlane/NAME")),
    }
}
