//! Asks running servers what they offer, for a policy to be written or checked.

use anyhow::anyhow;
use futures_util::future::join_all;

use super::Servers;
use super::message::{Failure, Hello, object};
use super::news::News;
use super::reads::Read;
use super::upstream::listing::Kind;
use super::upstream::server::Server;
use crate::json::quoted;

/// All under their names in the policy.
#[derive(Default)]
pub struct Survey {
    /// Each as `tools/list` gives it, in JSON text.
    pub tools: Vec<String>,
    /// Such as `docs.resources/read`.
    pub reads: Vec<String>,
}

/// Fails unless every server answers.
pub async fn survey(servers: &Servers) -> anyhow::Result<Survey> {
    let (hello, news) = (Hello::default(), News::new(true));
    let asked = servers.0.iter().map(|entry| async {
        let server = Server::new(entry, &hello, &news);
        let offered = async {
            let tools = server.list(Kind::Tools, true).await?;
            let connection = server.connected().await?;
            let name = |own: &str| entry.names.in_policy(own);
            let is_offered = |read: &Read| connection.capability(&[read.kind().capability()]).is_some();
            Ok(Survey {
                tools: tools
                    .iter()
                    .map(|it| object(&it.text).with("name", &quoted(&name(&it.own))).to_string())
                    .collect(),
                reads: Read::ALL.into_iter().filter(is_offered).map(|read| name(read.method())).collect(),
            })
        };
        let offered = offered.await.map_err(|failure: Failure| {
            let way_out =
                if servers.0.len() > 1 { r#"; to leave it out, give it "disabled": true"# } else { "" };
            anyhow!("cannot list the tools: {}{way_out}", entry.names.about(&failure.why()))
        });
        server.close().await;
        offered
    });
    let mut all = Survey::default();
    for offered in join_all(asked).await {
        let Survey { tools, reads } = offered?;
        all.tools.extend(tools);
        all.reads.extend(reads);
    }
    Ok(all)
}
