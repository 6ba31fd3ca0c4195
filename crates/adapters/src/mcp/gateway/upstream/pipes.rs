//! A link to a server that runs as a child.

use std::sync::Arc;

use tokio::io::{AsyncReadExt, BufReader};
use tokio::process::ChildStdout;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, timeout};

use super::link::{Link, MESSAGE_BYTES_MAX};
use crate::mcp::lines::{LAST_WORDS_TIME, READ_BYTES, next_line, write_lines};
use crate::mcp::process::{Process, Setting};

pub(super) fn start(
    link: Arc<Link>,
    command: &[String],
    token: &str,
    setting: &Setting,
    lines: mpsc::Receiver<Vec<u8>>,
    mut closing: watch::Receiver<bool>,
) -> anyhow::Result<()> {
    let (mut process, input, output) = Process::spawn(command, token, setting)?;
    let (writer, mut reader) =
        (tokio::spawn(write_lines(lines, input)), tokio::spawn(read(link.clone(), output)));
    tokio::spawn(async move {
        let why = tokio::select! {
            why = &mut reader => Some(why.unwrap_or_default()),
            () = process.exit() => {
                link.end(ENDED);
                let _ = timeout(LAST_WORDS_TIME, &mut reader).await;
                Some(ENDED)
            }
            () = link.ended() => None,
            () = async { _ = closing.wait_for(|is_closing| *is_closing).await } => None,
        };
        link.end(why.unwrap_or(ENDED));
        link.fail_open_requests(why.unwrap_or(ENDED));
        writer.abort();
        let status = process.stop(Instant::now()).await;
        reader.abort();
        if let (Some(why), Ok(status)) = (why, status) {
            tracing::warn!("{}", link.entry.names.about(&format!("{why} ({status})")));
        }
    });
    Ok(())
}

const ENDED: &str = "the server has ended";

/// Gives why it stopped.
async fn read(link: Arc<Link>, output: ChildStdout) -> &'static str {
    let mut output = BufReader::with_capacity(READ_BYTES, output);
    while let Some(line) = next_line(&mut (&mut output).take(MESSAGE_BYTES_MAX as u64)).await {
        if line.len() > MESSAGE_BYTES_MAX {
            return "the server was stopped for a message of more than 64 MiB";
        }
        link.hear(&String::from_utf8_lossy(&line), None).await;
        // A server that floods its output must not keep the others waiting.
        tokio::task::consume_budget().await;
    }
    ENDED
}
