//! Runs a program, and reads what Linux knows of the process.

use std::io::{BufRead, BufReader, PipeReader};
use std::process::{Child, Command};

use serde_json::Value;

/// The unit of `/proc/PID/stat`.
const TICKS_PER_SECOND: f64 = 100.0;

/// User and system, of all a process's threads, unless it has ended.
pub fn cpu_seconds(process: u32) -> Option<f64> {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    let ticks = stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap());
    Some(ticks.sum::<f64>() / TICKS_PER_SECOND)
}

/// Killed when dropped, and when this process ends in any other way.
pub struct Process {
    child: Child,
    /// Its standard output and error.
    log: BufReader<PipeReader>,
}

/// The binary under test.
pub fn muster() -> String {
    std::env::var("MUSTER").expect("tools/bench sets MUSTER")
}

impl Process {
    /// `command` is the program, then its arguments.
    pub fn start(command: &[&str]) -> Self {
        let (log, writer) = std::io::pipe().unwrap();
        let mut setpriv = Command::new("setpriv");
        setpriv.args(["--pdeathsig", "KILL"]).args(command);
        let child = setpriv.stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap();
        Self { child, log: BufReader::new(log) }
    }

    /// Returns the first line that has `words`.
    pub fn until_it_says(&mut self, words: &str) -> String {
        let mut log = String::new();
        loop {
            let start = log.len();
            assert!(self.log.read_line(&mut log).unwrap() > 0, "it ended before {words:?}:\n{log}");
            if log[start..].contains(words) {
                return log.split_off(start);
            }
        }
    }

    /// A load's next line of progress, or none once its players have stopped arriving.
    pub fn progress(&mut self) -> Option<Value> {
        let lines = std::iter::repeat_with(|| self.until_it_says("\n"));
        let mut running = lines.take_while(|line| !line.contains("finishing"));
        running.find_map(|line| serde_json::from_str(&line).ok())
    }

    /// A load's report.
    pub fn report(&mut self) -> Value {
        serde_json::from_str(&self.until_it_says("\"joins_per_second\"")).unwrap()
    }

    pub fn signal(&self, name: &str) {
        crate::signal::signal(self.child.id(), name);
    }

    /// It can be read until the process is dropped.
    pub fn cpu_seconds(&self) -> f64 {
        cpu_seconds(self.child.id()).unwrap()
    }

    pub fn resident_bytes(&self) -> f64 {
        self.status_bytes("VmRSS:")
    }

    pub fn peak_bytes(&self) -> f64 {
        self.status_bytes("VmHWM:")
    }

    fn status_bytes(&self, field: &str) -> f64 {
        let status = self.read("status");
        let kib =
            status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next());
        1024.0 * kib.unwrap().parse::<f64>().unwrap()
    }

    fn read(&self, file: &str) -> String {
        std::fs::read_to_string(format!("/proc/{}/{file}", self.child.id())).unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}
