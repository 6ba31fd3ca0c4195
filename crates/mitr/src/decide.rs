//! `mitr decide` and `mitr report`.

use clap::Args;
use mitr_client::api::{DecideRequest, DecideResponse, ReportRequest};

use crate::connection::Connection;
use crate::output::{self, Exit};

#[derive(Args)]
#[command(after_help = "\
Examples:
  mitr decide get_balance '{\"account\": \"A-1\"}'
  mitr decide wire_transfer '{\"account\": \"A-1\", \"payee\": \"P-9\", \"amount\": 750000}' --queue
  mitr decide --hold h-41

Exits 0 if the call may run, 1 if it may not, and 2 if there is no verdict.")]
pub struct Decide {
    /// The tool's name
    #[arg(required_unless_present = "hold")]
    tool: Option<String>,
    /// Its arguments, as a JSON object [default: {}]
    #[arg(value_name = "ARGS_JSON")]
    args: Option<String>,
    /// Calls of one session share their facts, taint and count of refusals
    #[arg(long, default_value = "cli")]
    session: String,
    /// What an adapter would send beside the arguments
    #[arg(long, value_name = "JSON")]
    context: Option<String>,
    /// Hold the call if signatures are all that it lacks
    #[arg(long)]
    queue: bool,
    /// Resume a held call
    #[arg(long, value_name = "ID", conflicts_with_all = ["tool", "context"])]
    hold: Option<String>,
    /// What an adapter would say of its user, for `confirmed()`
    #[arg(long, value_parser = ["possible", "asked", "approved"])]
    confirmation: Option<String>,
    /// The user's own words, which make the targets in them known
    #[arg(long, value_name = "WORDS")]
    request: Option<String>,
    /// What the agent says that the call is for, shown to the signers if it is held
    #[arg(long, value_name = "WORDS")]
    reason: Option<String>,
    /// The id of an attempt that got no answer [default: a fresh one]
    #[arg(long)]
    id: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Decide {
    pub fn run(self) -> anyhow::Result<Exit> {
        let request = DecideRequest {
            id: self.id.unwrap_or_default(),
            session: self.session,
            tool: self.tool.unwrap_or_default(),
            args: self.args.unwrap_or_default(),
            context: self.context.unwrap_or_default(),
            queue: self.queue,
            hold: self.hold,
            confirmation: self.confirmation,
            request: self.request,
            reason: self.reason,
        };
        // Whatever is no verdict is "could not tell", a forbidden token too.
        let answer = self.connection.run(async |client| {
            client.decide(request).await.map_err(|e| anyhow::anyhow!("{e}{}", output::advice(&e)))
        })?;
        if self.json {
            output::json(&answer)?
        } else {
            output::say(in_words(&answer))?
        }
        Ok(answer.proceed.into())
    }
}

fn in_words(answer: &DecideResponse) -> String {
    let by = answer.proof.as_ref().map_or("", |proof| &proof.by);
    let hold = answer.hold.as_ref().map(|hold| format!(" {hold}")).unwrap_or_default();
    let mut text = format!(
        "{}{hold}: {}, by {by}, record {}, id {}",
        answer.verdict, answer.tier, answer.seq, answer.id
    );
    if answer.repeated {
        text += if answer.proceed { " (a repeat)" } else { " (a repeat, which may not run)" };
    } else if answer.proceed && answer.verdict != "allow" {
        text += " (shadow mode: it may run)";
    }
    if !answer.args.is_empty() {
        text += &format!("\nRun it with: {}", answer.args);
    }
    let told = answer.notice.iter().chain(answer.retry_of.iter().map(|retry_of| &retry_of.text));
    told.fold(text, |text, told| format!("{text}\n{told}"))
}

#[derive(Args)]
#[command(
    after_help = "Example:\n  mitr report c-17 '{\"case_id\": \"C-1\"}' --result '{\"backup_id\": \"B-7\"}'"
)]
pub struct Report {
    /// The call's id
    id: String,
    /// Its arguments, as first sent
    #[arg(value_name = "ARGS_JSON")]
    args: Option<String>,
    /// What the tool returned
    #[arg(long, value_name = "JSON")]
    result: Option<String>,
    /// The tool is known to have failed
    #[arg(long)]
    failed: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Report {
    pub fn run(self) -> anyhow::Result<Exit> {
        let (args, result) = (self.args.unwrap_or_default(), self.result.unwrap_or_default());
        let request =
            ReportRequest { id: self.id, args, ok: Some(!self.failed), result, result_too_large: false };
        let receipt = self.connection.run(async |client| Ok(client.call(request).await?))?;
        crate::admin::done(self.json, "reported", &receipt)
    }
}
