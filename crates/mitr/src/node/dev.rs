//! `mitr dev`.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use clap::Args;
use mitr_client::api::{
    ChangeSettingsRequest, CreateTokenRequest, ListTokensRequest, RevokeTokenRequest, ShowPolicyRequest,
    WhoAmIRequest,
};
use mitr_client::{Client, ErrorKind};
use mitr_format::Limit;
use mitr_gate::Loaded;
use mitr_node::setup::{self, Layout};

use super::init::{DEFAULT_PORT, first_settings, load, quoted};
use super::serve::start_log;
use crate::connection::block_on;
use crate::output::{self, Exit};
use crate::policy::apply_request;

const AGENT: &str = "dev";
const DEFAULT_DIR: &str = ".mitr";
const AGENT_TOKEN: &str = "agent.token";
const FOLDER_WAIT: Duration = Duration::from_secs(5);
const START_WAIT: Duration = Duration::from_secs(30);

/// The URL of the node that was started in this folder, and the file with its agent's token. The command before may
/// have started it in the background, so this waits a little.
pub fn running_here() -> Option<(String, PathBuf)> {
    let (dir, started) = (PathBuf::from(DEFAULT_DIR), Instant::now());
    let token_file = dir.join(AGENT_TOKEN);
    while !fs::read_to_string(&token_file).is_ok_and(|token| token.ends_with('\n')) {
        if started.elapsed() > if dir.exists() { START_WAIT } else { FOLDER_WAIT } {
            return None;
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    Some((setup::local_url(&dir.join("n1")).ok()?, token_file))
}

#[derive(Args)]
#[command(after_help = "\
Example:
  mitr dev --policy policy.yaml --attrs '{\"role\": \"clerk\", \"accounts\": [\"A-1\"]}'

Each start activates the policy as it then is, looser or not.")]
pub struct Dev {
    /// The policy to run
    #[arg(long, value_name = "FILE")]
    policy: PathBuf,
    /// Where the node keeps its data
    #[arg(long, default_value = DEFAULT_DIR)]
    dir: PathBuf,
    /// The client port, fixed at the first start; the peer port is 100 above [default: 7400]
    #[arg(long)]
    port: Option<u16>,
    /// The attributes of the agent whose token is printed
    #[arg(long, value_name = "JSON")]
    attrs: Option<String>,
}

impl Dev {
    pub fn run(self) -> anyhow::Result<Exit> {
        let settings = first_settings()?;
        let rounds_max = settings.value(Limit::RoundsMax);
        let Some(policy) = load(&self.policy, &settings)? else { return Ok(Exit::No) };
        let node = self.dir.join("n1");
        if !node.exists() {
            setup::init(
                &self.dir,
                &Layout::on_loopback(1, self.port.unwrap_or(DEFAULT_PORT)),
                &policy,
                settings,
            )?;
        }
        let url = setup::local_url(&node)?;
        if self.port.is_some_and(|port| !url.ends_with(&format!(":{port}"))) {
            anyhow::bail!("{} was made for {url}; give another --dir, or edit its node.toml", node.display());
        }
        start_log("warn")?;
        let (ended, served) = tokio::sync::oneshot::channel();
        std::thread::spawn(move || ended.send(mitr_node::serve(&node, Default::default())));
        block_on(async {
            let prepared = async {
                self.prepare(&url, &policy, rounds_max).await?;
                std::future::pending().await
            };
            tokio::select! {
                served = served => served?,
                failed = prepared => failed,
            }
        })?;
        Ok(Exit::Yes)
    }

    async fn prepare(&self, url: &str, policy: &Loaded, rounds_max: u64) -> anyhow::Result<()> {
        let admin_file = self.dir.join("admin.token");
        let token = fs::read_to_string(&admin_file)
            .with_context(|| format!("cannot read {}", admin_file.display()))?;
        let admin = Client::new(&[url], &token, None)?.with_timeout(crate::connection::LONG_TIMEOUT);
        if admin.call(ShowPolicyRequest {}).await?.hash != policy.policy().hash() {
            admin.call(apply_request(policy.policy().bundle().clone(), true)).await?;
            output::note(format!("{} replaces the policy that was active.", self.policy.display()));
        }
        if std::env::var_os("MITR_GATE_ROUNDS_MAX").is_some() {
            let values = BTreeMap::from([(Limit::RoundsMax.name().to_owned(), rounds_max)]);
            admin.call(ChangeSettingsRequest { values }).await?;
        }
        let agent = self.agent_token(&admin, policy.policy().matrix().reads_confirmation()).await?;
        output::say(format!(
            "The gate and its console are at {url}, with the policy {}.\n",
            policy.policy().name()
        ))?;
        output::say(format!("export MITR_URL={url}"))?;
        let as_admin = format!("MITR_TOKEN=$(cat {})", quoted(std::path::absolute(admin_file)?.display()));
        match agent {
            Ok(token) => output::say(format!(
                "export MITR_TOKEN={token}\n\nThat is the agent {AGENT:?}. To administer: {as_admin}"
            ))?,
            Err(why) => output::say(format!(
                "export {as_admin}\n\nThat is the administrator. No agent was made ({why}):\n\
                 start again with --attrs, or run `mitr token create NAME --kind agent --attrs JSON`."
            ))?,
        }
        Ok(())
    }

    /// The kept token, unless it lacks the attributes or the right. The inner error says that the policy wants some.
    async fn agent_token(
        &self,
        admin: &Client,
        may_confirm: bool,
    ) -> anyhow::Result<Result<String, mitr_client::Error>> {
        let (path, parse) = (self.dir.join(AGENT_TOKEN), serde_json::from_str::<serde_json::Value>);
        let wanted = self
            .attrs
            .as_deref()
            .map(parse)
            .transpose()
            .map_err(|why| anyhow!("--attrs is no JSON: {why}"))?;
        let mut attrs = self.attrs.clone().unwrap_or_default();
        if let Ok(token) = fs::read_to_string(&path)
            && let Ok(agent) = admin.with_token(&token)?.call(WhoAmIRequest {}).await
            && (wanted.is_none() || wanted == parse(&agent.attrs).ok())
        {
            if agent.may_confirm() || !may_confirm {
                return Ok(Ok(token.trim().into()));
            }
            attrs = agent.attrs;
        }
        if admin.call(ListTokensRequest {}).await?.callers.iter().any(|caller| caller.name == AGENT) {
            admin.call(RevokeTokenRequest { name: AGENT.into() }).await?;
        }
        let may_confirm = may_confirm.then_some(true);
        match admin
            .call(CreateTokenRequest {
                name: AGENT.into(),
                kind: "agent".into(),
                attrs,
                may_confirm,
                ..Default::default()
            })
            .await
        {
            Err(why) if why.kind == ErrorKind::Malformed && self.attrs.is_none() => Ok(Err(why)),
            created => {
                let token = created?.token;
                writeln!(
                    fs::File::options().write(true).create(true).truncate(true).mode(0o600).open(path)?,
                    "{token}"
                )?;
                Ok(Ok(token))
            }
        }
    }
}
