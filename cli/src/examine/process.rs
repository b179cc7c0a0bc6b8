//! A child process, which is stopped with all of its own when it passes a limit.

use std::collections::HashMap;
use std::fs;
use std::io::Read;
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use mcpolicy_policy::examination::OUTPUT_MIB;

const PROCESSES: usize = 200;
const MEMORY_MIB: u64 = 2048;
/// How much of the end of its error output is kept.
const LAST_WORDS: usize = 600;

/// The first reason for which something was stopped.
#[derive(Clone, Default)]
pub struct Stop(Arc<OnceLock<String>>);

impl Stop {
    pub fn because(&self, why: impl Into<String>) {
        self.0.get_or_init(|| why.into());
    }

    pub fn for_flooding(&self) {
        self.because(format!("it sent more than the limit of {OUTPUT_MIB} MiB"));
    }

    pub fn reason(&self) -> Option<&str> {
        self.0.get().map(String::as_str)
    }
}

pub struct Process {
    pub stop: Stop,
    /// Gives its exit status, if it ended by itself.
    guard: JoinHandle<Option<ExitStatus>>,
    errors: JoinHandle<String>,
}

/// How a process ended.
pub struct End {
    stopped: Option<String>,
    status: Option<ExitStatus>,
    last_words: String,
}

impl Process {
    pub fn spawn(
        mut command: Command,
        patience: Duration,
    ) -> anyhow::Result<(Self, ChildStdin, ChildStdout)> {
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command
            .spawn()
            .with_context(|| format!("cannot run `{}`", command.get_program().display()))?;
        let pipes = child
            .stdin
            .take()
            .zip(child.stdout.take())
            .zip(child.stderr.take());
        let ((input, output), errors) = pipes.context("a pipe is missing")?;
        let stop = Stop::default();
        let [for_guard, for_errors] = [stop.clone(), stop.clone()];
        let process = Self {
            stop,
            guard: thread::spawn(move || guard(child, patience, &for_guard)),
            errors: thread::spawn(move || last_words(errors, &for_errors)),
        };
        Ok((process, input, output))
    }

    /// Stops it, unless it ends by itself within this time.
    pub fn end(self, grace: Duration) -> End {
        let start = Instant::now();
        while !self.guard.is_finished() && start.elapsed() < grace {
            thread::sleep(Duration::from_millis(5));
        }
        let stopped = self.stop.reason().map(str::to_owned);
        self.stop.because("it is no longer needed");
        End {
            stopped,
            status: self.guard.join().ok().flatten(),
            last_words: self.errors.join().unwrap_or_default(),
        }
    }
}

impl End {
    pub fn was_stopped(&self) -> bool {
        self.stopped.is_some()
    }

    /// What went wrong. `symptom` is all that is known if the process itself was well.
    pub fn failure(self, symptom: anyhow::Error) -> anyhow::Error {
        let cause = match (self.stopped, self.status) {
            (Some(why), _) => return anyhow!(why),
            (None, Some(status)) => status.code().map_or("it was killed".into(), |code| {
                format!("it exited with code {code}")
            }),
            (None, None) => format!("{symptom:#}"),
        };
        match self.last_words.as_str() {
            "" => anyhow!(cause),
            words => anyhow!("{cause}; its last words were:\n{words}"),
        }
    }
}

/// Runs a command to its end.
pub fn finish(command: Command, patience: Duration) -> anyhow::Result<()> {
    let (process, input, mut output) = Process::spawn(command, patience)?;
    drop(input);
    std::io::copy(&mut output, &mut std::io::sink())?;
    let end = process.end(patience);
    match end.status.is_some_and(|it| it.success()) {
        true => Ok(()),
        false => Err(end.failure(anyhow!("it did not end"))),
    }
}

fn last_words(errors: impl Read, stop: &Stop) -> String {
    let mut all = Vec::new();
    let limit = OUTPUT_MIB << 20;
    if errors
        .take(limit as u64)
        .read_to_end(&mut all)
        .is_ok_and(|read| read == limit)
    {
        stop.for_flooding();
    }
    String::from_utf8_lossy(&all[all.len().saturating_sub(LAST_WORDS)..])
        .trim()
        .into()
}

fn guard(mut child: Child, patience: Duration, stop: &Stop) -> Option<ExitStatus> {
    let start = Instant::now();
    while stop.reason().is_none() {
        if let Ok(Some(status)) = child.try_wait() {
            return Some(status);
        }
        match usage(child.id()) {
            (processes, _) if processes > PROCESSES => stop.because(format!(
                "it started more than the limit of {PROCESSES} processes"
            )),
            (_, kib) if kib > MEMORY_MIB << 10 => stop.because(format!(
                "it took more than the limit of {MEMORY_MIB} MiB of memory"
            )),
            _ if start.elapsed() > patience => stop.because(too_slow(patience)),
            _ => thread::sleep(Duration::from_millis(40)),
        }
    }
    // The sandbox's processes end with its first.
    let _ = child.kill();
    let _ = child.wait();
    None
}

pub fn too_slow(patience: Duration) -> String {
    format!(
        "it took longer than the limit of {} seconds",
        patience.as_secs()
    )
}

/// The number of a process's descendants, and their memory in KiB. Resource limits cannot do this:
/// they count each process's memory alone, and do not hold root to a number.
fn usage(root: u32) -> (usize, u64) {
    let mut children = HashMap::<u64, Vec<(u64, u64)>>::new();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let Some(id) = entry.file_name().to_str().and_then(|it| it.parse().ok()) else {
            continue;
        };
        let status = fs::read(entry.path().join("status")).unwrap_or_default();
        let status = String::from_utf8_lossy(&status);
        let number = |name: &str| {
            let value = status.lines().find_map(|line| line.strip_prefix(name))?;
            value.split_whitespace().next()?.parse::<u64>().ok()
        };
        if let Some(parent) = number("PPid:") {
            children
                .entry(parent)
                .or_default()
                .push((id, number("VmRSS:").unwrap_or(0)));
        }
    }
    let (mut open, mut count, mut memory) = (vec![u64::from(root)], 0, 0);
    while let Some(parent) = open.pop() {
        for (child, kib) in children.remove(&parent).unwrap_or_default() {
            open.push(child);
            count += 1;
            memory += kib;
        }
    }
    (count, memory)
}
