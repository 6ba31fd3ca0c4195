//! Times a call through `mitr mcp`, against the same call made directly between its decision and its report.
//!
//! Usage: `proxy_speed MITR_BINARY TOOL`, with `MITR_URL` and `MITR_TOKEN` set. The policy must allow `TOOL`.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, bail, ensure};
use axum::serve::ListenerExt;
use mitr_client::Client;
use mitr_client::api::{DecideRequest, ReportRequest};
use serde_json::{Value, json};
use tokio::process::{Child, Command};

const WARM_UP: usize = 200;
const ROUNDS: usize = 2000;
const RESULT: &str = r#"{"status":"pending","total":120.5}"#;

enum Server {
    Pipes(std::fs::File, BufReader<std::fs::File>),
    Http(reqwest::Client, String),
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let args: Vec<String> = std::env::args().collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
        [_, "serve-stdio"] => serve_stdio(),
        [_, "serve-http"] => serve_http().await,
        [own, mitr, tool] => {
            let mut children = Vec::new();
            let direct = pipes(Command::new(own).arg("serve-stdio"), &mut children)?;
            let proxied = pipes(Command::new(mitr).args(["mcp", "--", own, "serve-stdio"]), &mut children)?;
            compare("stdio", tool, direct, proxied).await?;
            let url = listening(Command::new(own).arg("serve-http"), &mut children)?;
            let proxy = ["mcp", "--session", "proxied", "--upstream", &url, "--listen", "127.0.0.1:0"];
            let proxied = http(listening(Command::new(mitr).args(proxy), &mut children)?)?;
            compare("http", tool, http(url)?, proxied).await
        }
        _ => bail!("usage: proxy_speed MITR_BINARY TOOL"),
    }
}

/// The two ways take turns, so that both meet the same disk and the same load.
async fn compare(name: &str, tool: &str, mut direct: Server, mut proxied: Server) -> anyhow::Result<()> {
    let urls = std::env::var("MITR_URL")?;
    let client = Client::new(&urls.split(',').collect::<Vec<_>>(), &std::env::var("MITR_TOKEN")?, None)?;
    let (mut direct_ms, mut proxied_ms) = (Vec::new(), Vec::new());
    for round in 0..WARM_UP + ROUNDS {
        let args = json!({"id": format!("A-{round}")});
        let params = json!({"name": tool, "arguments": args});
        let call =
            format!("{}\n", json!({"jsonrpc": "2.0", "id": round, "method": "tools/call", "params": params}));
        let (session, tool, args) = ("direct".to_owned(), tool.to_owned(), args.to_string());

        let start = Instant::now();
        let decision =
            client.decide(DecideRequest { session, tool, args: args.clone(), ..Default::default() }).await?;
        let expected = direct.ask(&call).await?;
        let (id, result) = (decision.id, RESULT.to_owned());
        client.call(ReportRequest { id, args, ok: Some(true), result, ..Default::default() }).await?;
        direct_ms.push(start.elapsed().as_secs_f64() * 1e3);

        let start = Instant::now();
        let answer = proxied.ask(&call).await?;
        proxied_ms.push(start.elapsed().as_secs_f64() * 1e3);
        ensure!(answer == expected, "the proxy answered {answer}");
    }
    let [direct, proxied] = [direct_ms, proxied_ms]
        .map(|mut times| *times.split_off(WARM_UP).select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1);
    println!(
        "{name}: direct {direct:.3} ms, through the proxy {proxied:.3} ms, added {:.3} ms",
        proxied - direct
    );
    Ok(())
}

impl Server {
    async fn ask(&mut self, call: &str) -> anyhow::Result<String> {
        match self {
            Server::Pipes(input, output) => {
                input.write_all(call.as_bytes())?;
                Ok(output.lines().next().context("the server ended")??)
            }
            Server::Http(client, url) => {
                Ok(client.post(&*url).body(call.to_owned()).send().await?.text().await?)
            }
        }
    }
}

fn pipes(command: &mut Command, children: &mut Vec<Child>) -> anyhow::Result<Server> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
    let (input, output) = child.stdin.take().zip(child.stdout.take()).context("no pipes")?;
    children.push(child);
    Ok(Server::Pipes(input.into_owned_fd()?.into(), BufReader::new(output.into_owned_fd()?.into())))
}

/// Starts a program whose first line of errors ends with its URL.
fn listening(command: &mut Command, children: &mut Vec<Child>) -> anyhow::Result<String> {
    let (output, input) = std::io::pipe()?;
    children.push(command.stderr(input).kill_on_drop(true).spawn()?);
    let line = BufReader::new(output).lines().next().context("it did not start")??;
    Ok(line.rsplit(' ').next().unwrap_or_default().to_owned())
}

fn http(url: String) -> anyhow::Result<Server> {
    #[expect(deprecated, reason = "nothing is encrypted here")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Ok(Server::Http(reqwest::Client::builder().no_proxy().build()?, url))
}

fn answer(call: &str) -> String {
    let call: Value = serde_json::from_str(call).unwrap_or_default();
    json!({"jsonrpc": "2.0", "id": call.get("id"), "result": {"content": [{"type": "text", "text": RESULT}]}})
        .to_string()
}

fn serve_stdio() -> anyhow::Result<()> {
    std::io::stdin().lines().try_for_each(|call| Ok(writeln!(std::io::stdout(), "{}", answer(&call?))?))
}

async fn serve_http() -> anyhow::Result<()> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    eprintln!("http://{}/mcp", listener.local_addr()?);
    let routes = axum::Router::new().fallback(async |call: String| answer(&call));
    Ok(axum::serve(listener.tap_io(|stream| _ = stream.set_nodelay(true)), routes).await?)
}
