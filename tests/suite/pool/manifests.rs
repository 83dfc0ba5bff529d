//! The pools in CAPZ's own templates.

use capz::{Secret, manifest::Manifest, pool::WithoutDraining};

use super::fixture::version_of;
use crate::support::{Host, shared};

#[tokio::test(start_paused = true)]
#[ignore = "reads ../shared"]
async fn the_pools_of_capzs_templates_converge_roll_and_delete() {
    for (file, pool_count) in [("machinepool.yaml", 1), ("machinepool-windows.yaml", 2)] {
        let manifest = Manifest::from_file(shared("manifests").join(file)).unwrap();
        let (cluster, _) = manifest.clusters().next().unwrap();
        let mut network = Host::new();
        let _ = network.converge(cluster).await;

        assert_eq!(manifest.machine_pools().count(), pool_count);
        for (pool, _) in manifest.machine_pools() {
            let pool = pool.clone().with_bootstrap_data(Secret::new("#cloud-config")).with_drain(WithoutDraining);
            let mut host = network.sibling();
            for (pool, version) in
                [(pool.clone(), "1.34.3"), (pool.clone().with_kubernetes_version("v1.35.0"), "1.35.0")]
            {
                assert!(host.converge(&pool).await.conditions().is_ready());
                let versions: Vec<_> = host.azure.instances(pool.scale_set_id()).iter().map(version_of).collect();
                assert_eq!(versions, [version; 2], "{} of {file}", pool.scale_set_id());
                let _ = host.assert_quiet(&pool).await;
            }
            let _ = host.destroy(&pool).await;
        }
        let _ = network.destroy(cluster).await;
        assert_eq!(network.azure.ids(), [""; 0]);
    }
}
