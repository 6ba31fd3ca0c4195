//! `mitr demo`. Each line is printed from what the cluster answered, and the demo fails if that is not the story.

use std::net::TcpListener;
use std::path::Path;
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, bail, ensure};
use clap::Args;
use mitr_client::Client;
use mitr_client::api::{
    AwaitCheckpointRequest, CreateTokenRequest, DecideRequest, DecideResponse, SignHoldRequest, StatusRequest,
};
use mitr_format::Settings;
use mitr_gate::{Bundle, Loaded};
use mitr_node::setup::{self, Layout};
use tokio::process::{Child, Command};
use tokio::signal::unix::{SignalKind, signal};

use crate::connection::{LONG_TIMEOUT, block_on};
use crate::output::{Exit, say};

const POLICY: &str = include_str!("../../../../policies/finance.yaml");
const BALANCE: &str = r#"{"account":"A-1"}"#;
const TRANSFER: &str = r#"{"account":"A-1","payee":"P-9","amount":750000}"#;

#[derive(Args)]
#[command(after_help = "Example:\n  mitr demo")]
pub struct Demo {}

impl Demo {
    pub fn run(self) -> anyhow::Result<Exit> {
        let folder = tempfile::Builder::new().prefix("mitr-demo-").tempdir()?;
        block_on(async {
            let (mut nodes, mut terminate) = (Vec::new(), signal(SignalKind::terminate())?);
            let shown = tokio::select! {
                shown = show(folder.path(), &mut nodes) => shown.map(|()| Exit::Yes),
                _ = tokio::signal::ctrl_c() => Ok(Exit::No),
                _ = terminate.recv() => Ok(Exit::No),
            };
            for (_, node) in &mut nodes {
                let _ = node.kill().await;
            }
            shown
        })
    }
}

/// A port with room for three nodes, below the range that the system hands out.
fn free_port() -> anyhow::Result<u16> {
    let is_free = |first: &u16| {
        [0, 1, 2, 100, 101, 102].iter().all(|n| TcpListener::bind(("127.0.0.1", first + n)).is_ok())
    };
    (0..100).map(|_| rand::random_range(8000..9800)).find(is_free).context("no ports are free on loopback")
}

async fn show(folder: &Path, nodes: &mut Vec<(String, Child)>) -> anyhow::Result<()> {
    let policy = Loaded::new(Bundle::new("finance.yaml", POLICY), &Settings::latest())?;
    let founded = setup::init(folder, &Layout::on_loopback(3, free_port()?), &policy, Settings::latest())?;
    for name in ["n1", "n2", "n3"] {
        let mut serve = Command::new(std::env::current_exe()?);
        serve.arg("serve").arg(folder.join(name)).env("MITR_CALENDARS", "none").env("MITR_LOG", "error");
        nodes.push((name.into(), serve.kill_on_drop(true).spawn()?));
    }
    let admin = Client::new(&founded.urls, &founded.admin_token, None)?.with_timeout(LONG_TIMEOUT / 6);
    let caller = async |name: &str, kind: &str, attrs: &str| {
        let request = CreateTokenRequest {
            name: name.into(),
            kind: kind.into(),
            attrs: attrs.into(),
            may_confirm: None,
            ..Default::default()
        };
        admin.with_token(&admin.call(request).await?.token)
    };
    let agent = caller("payments", "agent", r#"{"role":"treasurer","accounts":["A-1"]}"#).await?;
    let director = caller("director", "signer", r#"{"role":"director"}"#).await?;
    let leader = async || admin.call(StatusRequest {}).await?.leader.context("the cluster has no leader");
    say(format!(
        "Three nodes are up with the policy {}, and {} leads.\n",
        policy.policy().name(),
        leader().await?
    ))?;

    step("1. The agent reads a balance.", &ask(&agent, "get_balance", BALANCE, false).await?, "allow")?;
    let refused = ask(&agent, "wire_transfer", TRANSFER, false).await?;
    step("2. It tries to wire 750,000.", &refused, "deny")?;
    refused.retry_of.unwrap_or_default().text.lines().try_for_each(|line| say(format!("     | {line}")))?;
    let held = ask(&agent, "wire_transfer", TRANSFER, true).await?;
    step("3. It moves the call to the queue.", &held, "hold")?;
    let hold =
        director.call(SignHoldRequest { hold: held.hold.unwrap_or_default(), ..Default::default() }).await?;
    ensure!(hold.ready, "the signature did not make the hold ready");
    say(format!(
        "{:<42}{} has {} signature, and is ready",
        "4. A director signs.",
        hold.id,
        hold.signatures.len()
    ))?;
    step(
        "5. The agent sends the transfer again.",
        &ask(&agent, "wire_transfer", TRANSFER, false).await?,
        "allow",
    )?;
    step(
        "6. And again, with the signature used up.",
        &ask(&agent, "wire_transfer", TRANSFER, false).await?,
        "deny",
    )?;

    let killed = leader().await?;
    nodes.iter_mut().find(|(name, _)| *name == killed).context("the leader is no node")?.1.kill().await?;
    let since = Instant::now();
    step(
        &format!("7. kill -9 {killed}, the leader; the next call."),
        &ask(&agent, "get_balance", BALANCE, false).await?,
        "allow",
    )?;
    let (took, successor) = (since.elapsed().as_secs_f64(), leader().await?);
    say(format!("     {successor} leads now; the answer took {took:.1} s."))?;

    // The node that answers this has the checkpoint in its file.
    admin.call(AwaitCheckpointRequest {}).await?;
    let node = admin.call(StatusRequest {}).await?.node;
    say(format!("8. The journal of {node} is checked offline."))?;
    verify(&folder.join(node).join("gate_actions.jsonl"), &founded.trust).await
}

async fn ask(agent: &Client, tool: &str, args: &str, queue: bool) -> anyhow::Result<DecideResponse> {
    let call = DecideRequest {
        session: "demo".into(),
        tool: tool.into(),
        args: args.into(),
        queue,
        ..Default::default()
    };
    Ok(agent.decide(call).await?)
}

fn step(what: &str, answer: &DecideResponse, expected: &str) -> anyhow::Result<()> {
    let proof = answer.proof.clone().unwrap_or_default();
    let by = proof.result.map_or(proof.by.clone(), |result| format!("{} {result}", proof.by));
    say(format!(
        "{what:<42}{:<5} {}  {by:<9} record {}",
        answer.verdict.to_uppercase(),
        answer.tier,
        answer.seq
    ))?;
    ensure!(answer.verdict == expected, "the verdict should have been {expected}");
    Ok(())
}

async fn verify(journal: &Path, trust: &str) -> anyhow::Result<()> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["journal", "verify", "--replay", "--trust", trust]).arg(journal).stdin(Stdio::null());
    let checked = command.output().await?;
    let said = String::from_utf8_lossy(&checked.stdout);
    if !checked.status.success() {
        bail!("the journal does not verify: {said}{}", String::from_utf8_lossy(&checked.stderr));
    }
    Ok(said
        .lines()
        .take_while(|line| *line != "Not proved:")
        .try_for_each(|line| say(format!("     {line}")))?)
}
