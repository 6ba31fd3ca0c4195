//! A server that runs as a child, with whatever it starts.

use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::Context;
use futures_util::future::select_all;
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::signal::unix::{self, SignalKind};
use tokio::time::{Instant, sleep, timeout_at};

/// For a server to exit once its input is closed.
const EXIT_TIME: Duration = Duration::from_secs(2);
/// For it to exit after SIGTERM. The official clients kill the proxy itself 4 s after they close its input.
const TERMINATE_TIME: Duration = Duration::from_secs(1);
pub(super) const POLL_TIME: Duration = Duration::from_millis(20);

/// What a server gets beside this process's environment and folder.
#[derive(Default)]
pub(super) struct Setting {
    pub(super) env: Vec<(String, String)>,
    pub(super) folder: Option<PathBuf>,
}

pub(super) struct Process {
    child: Child,
    /// A launcher such as `npx` leaves the real server in its group.
    group: Pid,
}

impl Process {
    /// It inherits no variable that holds `token`.
    pub(super) fn spawn(
        command: &[String],
        token: &str,
        setting: &Setting,
    ) -> anyhow::Result<(Process, ChildStdin, ChildStdout)> {
        let (program, args) = command.split_first().context("no command is given for the server")?;
        let mut command = Command::new(program);
        command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped());
        command.process_group(0).kill_on_drop(true).env_remove("MITR_TOKEN");
        let token = token.trim_start_matches('\u{feff}').trim();
        for (name, value) in std::env::vars_os() {
            if token.starts_with(super::TOKEN_PREFIX) && value.to_string_lossy().contains(token) {
                command.env_remove(name);
            }
        }
        command.envs(setting.env.iter().cloned());
        if let Some(folder) = &setting.folder {
            anyhow::ensure!(folder.is_dir(), "cannot start {program}: {} is no folder", folder.display());
            command.current_dir(folder);
        }
        let mut child = command.spawn().with_context(|| format!("cannot start {program}"))?;
        let (input, output) =
            child.stdin.take().zip(child.stdout.take()).context("the server has no pipes")?;
        let group =
            child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)).context("the server has no id")?;
        Ok((Process { child, group }, input, output))
    }

    pub(super) async fn exit(&mut self) {
        let _ = self.child.wait().await;
    }

    /// Ends it as MCP's stdio transport says. Its input must be closed, as it has been `since` then.
    pub(super) async fn stop(mut self, since: Instant) -> std::io::Result<ExitStatus> {
        let _ = timeout_at(since + EXIT_TIME, self.exit()).await;
        let group = self.group;
        let all_exit = async {
            self.exit().await;
            while test_kill_process_group(group).is_ok() {
                sleep(POLL_TIME).await;
            }
        };
        let _ = kill_process_group(group, Signal::TERM);
        if timeout_at(Instant::now() + TERMINATE_TIME, all_exit).await.is_err() {
            let _ = kill_process_group(group, Signal::KILL);
            // It may have left its group.
            let _ = self.child.start_kill();
        }
        self.child.wait().await
    }
}

/// The signals that ask this process to stop.
pub(super) struct Signals(Vec<unix::Signal>);

impl Signals {
    pub(super) fn catch() -> std::io::Result<Signals> {
        let kinds = [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()];
        kinds.into_iter().map(unix::signal).collect::<Result<_, _>>().map(Signals)
    }

    pub(super) async fn next(&mut self) {
        select_all(self.0.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    }
}
