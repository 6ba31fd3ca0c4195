//! MCP's stdio transport: a message on each line.

use std::time::Duration;

use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;

use crate::json::one_line;

pub(super) const READ_BYTES: usize = 64 << 10;
/// A server's own child may keep its output open. Once the server has exited, this much silence is the end.
pub(super) const LAST_WORDS_TIME: Duration = Duration::from_millis(300);

pub(super) fn as_line(text: &str) -> Vec<u8> {
    (one_line(text) + "\n").into_bytes()
}

/// A line with its end, which the last one is given if it has none.
pub(super) async fn next_line(input: &mut (impl AsyncBufRead + Unpin)) -> Option<Vec<u8>> {
    let mut line = Vec::new();
    input.read_until(b'\n', &mut line).await.ok()?;
    if *line.last()? != b'\n' {
        line.push(b'\n');
    }
    Some(line)
}

pub(super) async fn write_lines(
    mut lines: mpsc::Receiver<Vec<u8>>,
    mut output: impl AsyncWrite + Unpin,
) -> std::io::Result<()> {
    while let Some(line) = lines.recv().await {
        output.write_all(&line).await?;
        output.flush().await?;
    }
    Ok(())
}
