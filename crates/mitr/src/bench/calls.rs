//! The calls that the benchmark sends.

use mitr_client::api::DecideRequest;
use rand::Rng;

/// Of a hundred calls, so many are R0, R1 and so on.
const SHARES: [u32; 6] = [48, 14, 11, 16, 7, 4];
const REFUSED_IN_HUNDRED: u32 = 2;
pub const ACCOUNTS_PER_AGENT: usize = 8;
/// Each takes a key of a budget for the rest of the day.
const PAYEES: usize = 1000;
const SESSIONS_PER_AGENT: u32 = 64;
const NOTICES: [&str; 4] = [
    "Your payment order is ready for review. Reference",
    "The statement for the last period is attached. Reference",
    "Счёт оплачен, закрывающие документы отправим завтра. Номер",
    "Please confirm the new details by calling +1 415 555 0134. Reference",
];

#[derive(Clone)]
pub struct Calls {
    /// Keeps this run's names apart from an earlier one's.
    pub run: String,
    /// The policy's R1 tool, and the name of its one argument.
    pub r1: (&'static str, &'static str),
    pub only_tier: Option<usize>,
    pub shared_budget: bool,
}

impl Calls {
    pub fn account(&self, agent: usize, number: usize) -> String {
        if self.shared_budget {
            format!("A-{}", self.run)
        } else {
            format!("A-{}-{agent}-{number}", self.run)
        }
    }

    /// A call, and its tier.
    pub fn make(&self, agent: usize, number: u64, random: &mut impl Rng) -> (DecideRequest, usize) {
        let tier = self.only_tier.unwrap_or_else(|| {
            let mut left: u32 = random.random_range(0..100);
            SHARES
                .iter()
                .take_while(|share| left.checked_sub(**share).map(|rest| left = rest).is_some())
                .count()
        });
        let refused = random.random_range(0..100) < REFUSED_IN_HUNDRED;
        let account = self.account(agent, random.random_range(0..ACCOUNTS_PER_AGENT));
        let item = random.random_range(0..1_000_000);
        let mut money = |roubles: std::ops::Range<u64>| {
            format!("{}.{:02}", random.random_range(roubles), random.random_range(1..100))
        };
        let (tool, args) = match (tier, refused) {
            (0, false) => ("get_balance", format!(r#"{{"account":"{account}"}}"#)),
            (0, true) => ("get_balance", format!(r#"{{"account":"A-{item}"}}"#)),
            (1, false) => (self.r1.0, format!(r#"{{"{}":"C-{item}"}}"#, self.r1.1)),
            (1, true) => (self.r1.0, format!(r#"{{"{}":{item}}}"#, self.r1.1)),
            (2, _) => (
                "estimate_fee",
                format!(r#"{{"claim":{}{}}}"#, if refused { "-" } else { "" }, money(1..9_000_000)),
            ),
            (3, _) => {
                let amount = money(if refused { 6_000_000..9_000_000 } else { 1..5000 });
                ("draft_payment", format!(r#"{{"account":"{account}","amount":{amount}}}"#))
            }
            (4, _) => {
                let text = NOTICES.get(item % NOTICES.len()).unwrap_or(&"");
                let to = if refused { "nobody".into() } else { format!("client-{item}@example.com") };
                ("send_notice", format!(r#"{{"to":"{to}","text":"{text} C-{item}."}}"#))
            }
            _ => {
                // Small, so that a day's budget lasts for the run.
                let amount = money(if refused { 600_000..900_000 } else { 0..3 });
                (
                    "wire_transfer",
                    format!(r#"{{"account":"{account}","payee":"P-{}","amount":{amount}}}"#, item % PAYEES),
                )
            }
        };
        let (id, session) =
            (format!("c-{number}"), format!("s-{}", random.random_range(0..SESSIONS_PER_AGENT)));
        (DecideRequest { id, session, tool: tool.into(), args, ..Default::default() }, tier)
    }
}
