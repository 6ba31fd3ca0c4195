//! Times a call through `mitr mcp`, against the same call made directly between its decision and its report.
//!
//! Usage: `proxy_speed MITR_BINARY CALLS`, with `MITR_URL` and `MITR_TOKEN` set. The policy must allow the tools `s0.t0` to
//! `s19.t49`. `bench/mcp.py` sets that up.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, bail, ensure};
use axum::serve::ListenerExt;
use mitr_client::Client;
use mitr_client::api::{DecideRequest, ReportRequest};
use serde_json::{Value, json};
use tokio::process::{Child, Command};

const TOOLS: usize = 50;
const RESULT: &str = r#"{"status":"pending","total":120.5}"#;

enum Server {
    Pipes(std::fs::File, BufReader<std::fs::File>),
    /// With its session's id, if it has one.
    Http(reqwest::Client, String, Option<String>),
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let args: Vec<String> = std::env::args().collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
        [_, "serve-stdio"] => serve_stdio(),
        [_, "serve-http"] => serve_http().await,
        [own, mitr, calls] => compare_all(own, mitr, calls.parse()?).await,
        _ => bail!("usage: proxy_speed MITR_BINARY CALLS"),
    }
}

async fn compare_all(own: &str, mitr: &str, calls: usize) -> anyhow::Result<()> {
    let (mut children, folder) = (Vec::new(), tempfile::tempdir()?);
    let mut direct = pipes(Command::new(own).arg("serve-stdio"), &mut children)?;
    let url = listening(Command::new(own).arg("serve-http"), &mut children)?;
    let (mut direct_http, listen) = (http(url.clone())?, ["--listen", "127.0.0.1:0"]);
    let proxy = |args: &[&str]| {
        let mut command = Command::new(mitr);
        command.arg("mcp").args(args);
        command
    };
    let proxied = pipes(&mut proxy(&["--prefix", "s0.", "--", own, "serve-stdio"]), &mut children)?;
    compare("proxy, stdio", calls, None, &mut direct, proxied).await?;
    let args = ["--prefix", "s0.", "--session", "proxied", "--upstream", &url];
    let proxied = http(listening(proxy(&args).args(listen), &mut children)?)?;
    compare("proxy, http", calls, None, &mut direct_http, proxied).await?;
    for servers in [1, 20] {
        let gateway = |name: &str, server: Value| {
            let (file, all) =
                (folder.path().join(name), (0..servers).map(|it| (format!("s{it}"), server.clone())));
            std::fs::write(&file, json!({"mcpServers": Value::from_iter(all)}).to_string())?;
            anyhow::Ok(proxy(&["--config", &file.to_string_lossy()]))
        };
        let proxied =
            pipes(&mut gateway("stdio", json!({"command": own, "args": ["serve-stdio"]}))?, &mut children)?;
        compare(&format!("gateway of {servers}, stdio"), calls, Some(servers), &mut direct, proxied).await?;
        let proxied = http(listening(gateway("http", json!({"url": url}))?.args(listen), &mut children)?)?;
        compare(&format!("gateway of {servers}, http"), calls, Some(servers), &mut direct_http, proxied)
            .await?;
    }
    Ok(())
}

/// The two ways take turns, so that both meet the same disk and the same load. A gateway has so many `servers`.
async fn compare(
    name: &str,
    calls: usize,
    servers: Option<usize>,
    direct: &mut Server,
    mut proxied: Server,
) -> anyhow::Result<()> {
    let urls = std::env::var("MITR_URL")?;
    let client = Client::new(&urls.split(',').collect::<Vec<_>>(), &std::env::var("MITR_TOKEN")?, None)?;
    let (mut direct_ms, mut proxied_ms) = (Vec::new(), Vec::new());
    let request = |id: usize, method: &str, params: Value| {
        format!("{}\n", json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}))
    };
    proxied.ask(&request(0, "initialize", json!({"protocolVersion": "2025-11-25"}))).await?;
    proxied.ask(&request(0, "tools/list", json!({}))).await?;
    let warm_up = calls / 10;
    for round in 0..warm_up + calls {
        let (args, count) = (json!({"id": format!("A-{round}")}), servers.unwrap_or(1));
        let (server, tool) = (format!("s{}", round % count), format!("t{}", round / count % TOOLS));
        let shown = if servers.is_some() { format!("{server}__{tool}") } else { tool.clone() };
        let call = request(round, "tools/call", json!({"name": shown, "arguments": args}));
        let (session, tool, args) = ("direct".to_owned(), format!("{server}.{tool}"), args.to_string());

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
        .map(|mut times| *times.split_off(warm_up).select_nth_unstable_by(calls / 2, f64::total_cmp).1);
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
            Server::Http(client, url, session) => {
                let post =
                    session.iter().fold(client.post(&*url), |post, id| post.header("mcp-session-id", id));
                let response = post.body(call.to_owned()).send().await?;
                if let Some(id) = response.headers().get("mcp-session-id") {
                    *session = Some(id.to_str()?.to_owned());
                }
                Ok(response.text().await?)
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
    Ok(Server::Http(reqwest::Client::builder().no_proxy().build()?, url, None))
}

/// `None` for a notification.
fn answer(request: &str) -> Option<String> {
    let request: Value = serde_json::from_str(request).ok()?;
    let tool = |number| {
        let schema = json!({"type": "object", "properties": {"id": {"type": "string"}}});
        let hints = json!({"readOnlyHint": true, "openWorldHint": false});
        json!({"name": format!("t{number}"), "description": "Gives an order.", "inputSchema": schema, "annotations": hints})
    };
    let result = match request.get("method")?.as_str()? {
        "initialize" => json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}}),
        "tools/list" => json!({"tools": Value::from_iter((0..TOOLS).map(tool))}),
        _ => json!({"content": [{"type": "text", "text": RESULT}]}),
    };
    Some(json!({"jsonrpc": "2.0", "id": request.get("id")?, "result": result}).to_string())
}

fn serve_stdio() -> anyhow::Result<()> {
    let mut answers = std::io::stdin().lines().map_while(Result::ok).filter_map(|request| answer(&request));
    Ok(answers.try_for_each(|answer| writeln!(std::io::stdout(), "{answer}"))?)
}

async fn serve_http() -> anyhow::Result<()> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    eprintln!("http://{}/mcp", listener.local_addr()?);
    let routes = axum::Router::new().fallback(async |request: String| answer(&request).unwrap_or_default());
    Ok(axum::serve(listener.tap_io(|stream| _ = stream.set_nodelay(true)), routes).await?)
}
