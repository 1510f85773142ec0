//! Signals, for the tests and the benchmarks. A process is one that they started, or a thread of one.

use std::process::Command;

pub fn signal(process: u32, name: &str) {
    assert!(try_signal(process, name), "process {process} has ended");
}

/// Returns whether the process was still there.
pub fn try_signal(process: u32, name: &str) -> bool {
    let kill = format!("kill -{name} {process}");
    Command::new("sh").args(["-c", &kill]).status().unwrap().success()
}
