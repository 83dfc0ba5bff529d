//! This process's own use of the machine. It needs Linux.

/// The most memory that has been resident so far, in MiB.
pub fn peak_mib() -> f64 {
    status_mib("VmHWM:")
}

pub fn resident_mib() -> f64 {
    status_mib("VmRSS:")
}

fn status_mib(field: &str) -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    line.trim().trim_end_matches(" kB").parse::<f64>().unwrap() / 1024.0
}
