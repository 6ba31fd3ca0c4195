"""A cluster with callers of every kind and a day's worth of every verdict, for the tests of what people see."""

from harness.process import ROOT

SHADOW_TOOL = """
  refund:
    tier: R2
    mode: shadow
    args:
      amount: {type: number}
    rules:
      small_refund: args.amount <= 5000

  file_claim:
    tier: R3
    other_args: true
    rules:
      two_signatures:
        require: signed() >= 2
        message: "<img src=x onerror=alert(1)>\\e[2J Two must sign."

budgets:
"""
POLICY = (ROOT / "policies/finance.yaml").read_text().replace("\nbudgets:\n", SHADOW_TOOL, 1)


def payment(amount, account="A-1", payee="P-9"):
    return {"account": account, "payee": payee, "amount": amount}


class Office:
    def __init__(self, cluster):
        self.cluster, self.node = cluster, cluster.nodes[0]
        self.tokens = {
            "admin": cluster.admin_token,
            "agent": cluster.token("treasury-agent", role="treasurer", accounts=["A-1", "A-2"]),
            "signer": cluster.token("irina", "signer", role="director"),
            "auditor": cluster.token("oleg", "auditor"),
        }
        self.agent = self.node.api(self.tokens["agent"])

    def hold(self, args, tool="wire_transfer", session="s-1"):
        return self.agent.decide(tool, args, session, queue=True).ok()["hold"]

    def work(self):
        """11 calls are allowed, 1 held, 5 denied, 1 halted, and 2 denied in shadow mode."""
        decide = self.agent.decide
        for tool, args, times in [
            ("get_balance", {"account": "A-1"}, 4),
            ("draft_note", {"text": "Сверить счёт за январь"}, 1),
            ("draft_payment", payment(120000), 2),
            ("send_notice", {"to": "anna@example.com", "text": "Call me on +7 916 123-45-67"}, 1),
            ("refund", {"amount": 9000}, 2),
            ("wire_transfer", payment(450000, "A-2", "P-1"), 1),
            ("wire_transfer", payment(450000, "A-2", "P-2"), 1),
        ]:
            for _ in range(times):
                assert decide(tool, args).ok()["proceed"]
        for _ in range(4):
            decide("drop_database", session="s-2").ok()
        self.chain = [decide("wire_transfer", payment(amount)).ok() for amount in (900000, 600000, 500000)]
        self.held = self.hold(payment(750000))
        return self
