//! One kube-apiserver and etcd on loopback, for all the tests.

use std::{
    fs,
    io::Write,
    net::TcpListener,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::LazyLock,
    thread::sleep,
    time::{Duration, Instant},
};

use serde_json::json;

use super::{PATIENCE, operator_command, package_file};

const ADMIN_TOKEN: &str = "admin-token";
/// Runs a program until its standard input closes, as it does however this process ends.
const UNTIL_WE_END: &str = r#""$@" >>servers.log 2>&1 & read -r _; kill -9 $!; wait; rm -rf "$FOLDER""#;

pub(crate) static API_SERVER: LazyLock<ApiServer> = LazyLock::new(ApiServer::start);

pub(crate) struct ApiServer {
    folder: PathBuf,
    port: u16,
    _processes: [Child; 2],
}

impl ApiServer {
    fn start() -> Self {
        let folder = tempfile::tempdir().unwrap().keep();
        let key = rcgen::KeyPair::generate().unwrap();
        fs::write(folder.join("sa.key"), key.serialize_pem()).unwrap();
        fs::write(folder.join("sa.pub"), key.public_key_pem()).unwrap();
        fs::write(folder.join("tokens.csv"), format!("{ADMIN_TOKEN},admin,admin,system:masters\n")).unwrap();

        let listeners = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [clients, peers, port] = listeners.map(|listener| listener.local_addr().unwrap().port());
        let [clients, peers] = [clients, peers].map(|port| format!("http://127.0.0.1:{port}"));
        let etcd = format!(
            "--data-dir=etcd --listen-client-urls={clients} --advertise-client-urls={clients} \
             --listen-peer-urls={peers} --initial-advertise-peer-urls={peers} --initial-cluster=default={peers}"
        );
        // No controller makes service accounts here.
        let api_server = format!(
            "--etcd-servers={clients} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port} \
             --endpoint-reconciler-type=none --cert-dir=certs --token-auth-file=tokens.csv --authorization-mode=RBAC \
             --service-account-issuer=https://127.0.0.1:{port} --service-account-key-file=sa.pub \
             --service-account-signing-key-file=sa.key --disable-admission-plugins=ServiceAccount \
             --enable-admission-plugins=OwnerReferencesPermissionEnforcement --service-cluster-ip-range=10.0.0.0/24"
        );
        let _processes = [("etcd", etcd), ("kube-apiserver", api_server)].map(|(program, flags)| {
            let mut command = Command::new("/bin/sh");
            command.args(["-c", UNTIL_WE_END, "sh"]).arg(asset(program)).args(flags.split_whitespace());
            command.env_clear().env("FOLDER", &folder).current_dir(&folder);
            command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
        });
        let server = Self { folder, port, _processes };
        server.write_kubeconfig(&server.admin_kubeconfig(), ADMIN_TOKEN);
        server.wait_until_ready();
        server.install_operator();
        server
    }

    fn wait_until_ready(&self) {
        let began = Instant::now();
        while let Err(error) = self.try_kubectl(&["get", "--raw=/readyz"], "") {
            let log = || fs::read_to_string(self.folder.join("servers.log")).unwrap_or_default();
            assert!(began.elapsed() < PATIENCE, "the API server did not start: {error}\n{}", log());
            sleep(Duration::from_secs(1));
        }
    }

    fn install_operator(&self) {
        self.install_crds(&String::from_utf8(operator_command().arg("crds").output().unwrap().stdout).unwrap());
        self.kubectl(&["apply", "-f", "-"], &package_file("deploy/rbac.yaml"));
        let token = self.kubectl(&["create", "token", "capz-operator", "-n", "capz-system"], "");
        self.write_kubeconfig(&self.operator_kubeconfig(), token.trim());
    }

    pub(crate) fn install_crds(&self, yaml: &str) {
        let names = self.kubectl(&["apply", "--server-side", "-o", "name", "-f", "-"], yaml);
        let wait = ["wait", "--for=condition=Established", "--timeout=5m"];
        self.kubectl(&wait.into_iter().chain(names.lines()).collect::<Vec<_>>(), "");
    }

    pub(crate) fn admin_kubeconfig(&self) -> PathBuf {
        self.folder.join("admin.json")
    }

    /// It has the rights of `deploy/rbac.yaml`, and no others.
    pub(crate) fn operator_kubeconfig(&self) -> PathBuf {
        self.folder.join("operator.json")
    }

    /// Its token is nobody's.
    pub(crate) fn stranger_kubeconfig(&self) -> PathBuf {
        let path = self.folder.join("stranger.json");
        self.write_kubeconfig(&path, "unknown");
        path
    }

    fn write_kubeconfig(&self, path: &Path, token: &str) {
        let server = format!("https://127.0.0.1:{}", self.port);
        let authority = self.folder.join("certs/apiserver.crt");
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": server, "certificate-authority": authority}}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "capz-system"}}],
        });
        fs::write(path, config.to_string()).unwrap();
    }

    pub(crate) fn kubectl(&self, args: &[&str], input: &str) -> String {
        self.try_kubectl(args, input).unwrap_or_else(|error| panic!("kubectl {args:?}: {error}"))
    }

    pub(crate) fn try_kubectl(&self, args: &[&str], input: &str) -> Result<String, String> {
        let mut command = Command::new(asset("kubectl"));
        command.env_clear().env("HOME", &self.folder).arg("--kubeconfig").arg(self.admin_kubeconfig()).args(args);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    }
}

fn asset(program: &str) -> PathBuf {
    let folder = std::env::var_os("KUBEBUILDER_ASSETS").expect("KUBEBUILDER_ASSETS must name a folder");
    fs::canonicalize(Path::new(&folder).join(program)).unwrap_or_else(|error| panic!("{program}: {error}"))
}
