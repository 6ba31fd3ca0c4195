//! A server that runs as a child, with whatever it starts.

use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::Context;
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::time::{Instant, sleep, timeout_at};

/// For a server to exit once its input is closed.
const EXIT_TIME: Duration = Duration::from_secs(2);
/// For it to exit after SIGTERM. The official clients kill the proxy itself 4 s after they close its input.
const TERMINATE_TIME: Duration = Duration::from_secs(1);
pub(super) const POLL_TIME: Duration = Duration::from_millis(20);

pub(super) struct Process {
    child: Child,
    /// A launcher such as `npx` leaves the real server in its group.
    group: Pid,
}

impl Process {
    /// No variable that holds `token` reaches it.
    pub(super) fn spawn(
        command: &[String],
        token: &str,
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
