//! Measures from outside the programs: by the kernel, by the API server's audit log, and by the simulator's.

use std::{collections::BTreeMap, fmt, fs, io, time::Duration};

use capz_sim::{LoggedRequest, Simulator};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::ApiServer;

/// `USER_HZ` is 100 on the architectures that Kubernetes runs on.
const TICK: Duration = Duration::from_millis(10);

/// The user and system time of processes so far: fields 14 and 15 of <https://man7.org/linux/man-pages/man5/proc_pid_stat.5.html>.
pub(crate) fn cpu(ids: &[u32]) -> Duration {
    let ticks = |id| {
        let stat = fs::read_to_string(format!("/proc/{id}/stat")).unwrap();
        let from_third = stat.rsplit_once(") ").unwrap().1.split(' ');
        from_third.skip(11).take(2).map(|field| field.parse::<u32>().unwrap()).sum::<u32>()
    };
    TICK * ids.iter().map(ticks).sum()
}

/// The sum of the most memory that each has had resident.
pub(crate) fn peak_mib(ids: &[u32]) -> f64 {
    let peak = |id| {
        let status = fs::read_to_string(format!("/proc/{id}/status")).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).expect("the process runs");
        line.trim().trim_end_matches(" kB").parse::<f64>().unwrap() / 1024.0
    };
    ids.iter().map(peak).sum()
}

/// The writes of service accounts, other than of Leases. Only the programs that are measured have an account.
pub(crate) struct Audit {
    folder: TempDir,
    seen: usize,
}

impl Audit {
    pub(crate) fn start_server() -> (ApiServer, Self) {
        let policy = json!({
            "apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"],
            "rules": [
                {"level": "None", "resources": [{"group": "coordination.k8s.io"}]},
                {
                    "level": "Metadata", "userGroups": ["system:serviceaccounts"],
                    "verbs": ["create", "update", "patch", "delete", "deletecollection"],
                },
            ],
        });
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("policy.json"), policy.to_string()).unwrap();
        let path = folder.path().display();
        let flags =
            format!("--audit-policy-file={path}/policy.json --audit-log-path={path}/log --audit-log-maxsize=4096");
        (ApiServer::start_with_flags(&flags).unwrap(), Self { folder, seen: 0 })
    }

    /// Those since the last call, accepted or not.
    pub(crate) fn take_writes(&mut self) -> Tally {
        let log = match fs::read_to_string(self.folder.path().join("log")) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            log => log.unwrap(),
        };
        let whole_lines = log.rfind('\n').map_or(0, |end| end + 1);
        let events = log[self.seen..whole_lines].lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        self.seen = whole_lines;
        Tally::of(events.map(|event| {
            let parts = ["resource", "subresource"].map(|part| event["objectRef"][part].as_str());
            Vec::from_iter(parts.into_iter().flatten()).join("/")
        }))
    }
}

/// Requests, counted by what they concern.
pub(crate) struct Tally(BTreeMap<String, usize>);

impl Tally {
    pub(crate) fn of_reads(azure: &Simulator) -> Self {
        Self::of(azure.requests().iter().filter(|it| it.is_read()).map(subject))
    }

    pub(crate) fn of_writes(azure: &Simulator) -> Self {
        Self::of(azure.writes().iter().map(subject))
    }

    fn of(subjects: impl Iterator<Item = String>) -> Self {
        let mut counts = BTreeMap::new();
        subjects.for_each(|subject| *counts.entry(subject).or_default() += 1);
        Self(counts)
    }

    pub(crate) fn total(&self) -> usize {
        self.0.values().sum()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.total(), self.0)
    }
}

/// The last type in its path, and whether it is a list of them.
fn subject(request: &LoggedRequest) -> String {
    let segments = Vec::from_iter(request.id.split('/').skip(1));
    match segments.chunks(2).last() {
        Some([kind]) => format!("list of {kind}"),
        Some([kind, _]) => (*kind).to_owned(),
        _ => request.url.clone(),
    }
}
