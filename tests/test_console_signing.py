"""People sign with passkeys on a phone, in real Chromium. Run this file with `--basetemp DIR` to keep its pictures."""

import pytest
from evidence.browser import SCREENS, add_authenticator, card, chromium, confirm, device, press, sign_in
from evidence.verifiers import all_verifiers_hold
from harness.provider import Provider
from playwright.sync_api import expect

POLICY = """
policy: treasury
held_keys: true
tools:
  find_invoice: {tier: R0, vouches: {invoice: result}}
  wire_transfer:
    tier: R5
    args: {account: {type: string}, iban: {type: string}, invoice: {type: string}, amount: {type: number}}
    targets: {account: account, iban: iban, invoice: invoice}
    rules:
      director:
        require: args.amount <= 500000 || signed('director') >= 1
        message: Above 500,000 a director must sign.
budgets:
  payouts: {tools: [wire_transfer], per: [args.account], window: 24h, spend: args.amount, limit: 2000000}
"""
IBAN, INVOICE = "GB33BUKB20201555555555", "7f3c9a52-41de-4b6a-9c1e-0d5a8e2b7c44"
TRANSFER = {"account": "OPS-2291", "iban": IBAN, "invoice": INVOICE, "amount": 750000}
REASON = "The supplier's invoice is <b>due today</b>."


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def phone(browser):
    with device(browser, viewport=SCREENS["narrow"], is_mobile=True, has_touch=True) as context:

        def open_on_a_phone(url):
            page = context.new_page()
            add_authenticator(page)
            page.goto(url)
            return page

        yield open_on_a_phone


@pytest.fixture
def look(tmp_path):
    def look(page, name):
        page.screenshot(path=tmp_path / f"{name}.png", full_page=not page.get_by_role("dialog").count())
        assert page.evaluate("document.documentElement.scrollWidth") <= SCREENS["narrow"]["width"], name

    return look


def console_of(cluster):
    """A passkey needs a host name."""
    return cluster.nodes[0].url.replace("127.0.0.1", "localhost") + "/"


def test_a_director_signs_in_with_the_provider_enrols_a_passkey_and_signs(make_cluster, phone, look, tmp_path, request):
    cluster, provider = make_cluster(POLICY, nodes=1), Provider()
    request.addfinalizer(provider.close)
    provider.person("dana", groups=["directors"])
    (tmp_path / "secret").write_text("any")
    client = ["--client-id", "mitr", "--client-secret-file", tmp_path / "secret", "--console-url", console_of(cluster)]
    cluster.run("issuer", "add", "corp", provider.url, *client, "--grant", "groups=directors:signer:director")
    agent = cluster.nodes[0].api(cluster.token("treasury-agent"))
    asked = {"request": "Pay the open invoice from OPS-2291."}
    agent.report(agent.decide("find_invoice", {}, **asked).ok(), {}, [INVOICE]).ok()
    assert agent.decide("wire_transfer", TRANSFER | {"amount": 400000}, **asked)["proceed"]
    hold = agent.decide("wire_transfer", TRANSFER, queue=True, reason=REASON, **asked).ok()["hold"]

    page = phone(f"{console_of(cluster)}#/queue/{hold}")
    expect(page.get_by_role("button", name="Sign in with corp")).to_be_visible()
    look(page, "1-sign-in")
    press(page, "Sign in with corp")
    page.locator("input[name=sub]").fill("dana")
    page.keyboard.press("Enter")
    expect(card(page, "Arguments")).to_contain_text(f"iban{IBAN}invoice{INVOICE}amount750000")
    origins = ["Unknown origin", "Named by the user", "From a trusted tool"]
    expect(card(page, "Where it goes").locator(".badge")).to_have_text(origins)
    expect(card(page, "The agent says")).to_contain_text(f"{REASON}These are the agent's own words")
    expect(card(page, "Budgets")).to_contain_text("1600000 of 2000000 left in the last 1 day")
    look(page, "2-hold")

    page.get_by_role("link", name="Add a passkey").click()
    press(page, "Add a passkey")
    expect(card(page, "Enrolled")).to_contain_text("Passkey for http://localhost")
    look(page, "3-keys")
    page.get_by_role("link", name=f"Back to {hold}").click()
    press(page, "Sign")
    expect(page.get_by_role("dialog")).to_contain_text("Of unknown origin: iban")
    look(page, "4-question")
    with page.expect_request("**/sign") as sent:
        confirm(page, "Sign with passkey")
    expect(card(page, "Signatures")).to_contain_text("1 of 1 signaturecorp:dana (director)")
    look(page, "5-signed")
    session = cluster.nodes[0].api(page.evaluate("sessionStorage['mitr-token']"))
    assert session.post(f"/v1/holds/{hold}/sign", sent.value.post_data_json).code == "already_signed"

    ran = agent.decide("wire_transfer", TRANSFER, **asked).ok()
    assert (ran["verdict"], ran["hold"]) == ("allow", hold)
    page.get_by_role("link", name="Signed", exact=True).click()
    expect(page.locator(".row")).to_contain_text(["wire_transferWith your key"])
    look(page, "6-past")
    press(page, "Sign out")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert session.get("/v1/whoami").status == 401
    [key] = [record for record in all_verifiers_hold(cluster, tmp_path) if record["kind"] == "key"]
    assert (key["name"], key["algorithm"]) == ("corp:dana", "es256")
    assert (
        f"corp:dana signed as director with the key {key['key']}"
        in cluster.run("journal", "explain", ran["seq"]).stdout
    )


def test_a_second_administrator_reads_a_change_and_signs_it_with_a_passkey(make_cluster, phone, look, tmp_path):
    cluster = make_cluster(POLICY, nodes=1)
    page = phone(f"{console_of(cluster)}#/keys")
    sign_in(page, cluster.token("boris", "admin"))
    press(page, "Add a passkey")
    expect(card(page, "Enrolled")).to_contain_text("Passkey for")
    cluster.run("settings", "admins_required=2")
    made = cluster.admin.post("/v1/tokens", {"name": "erik", "kind": "signer", "attrs": {"role": "director"}}).ok()
    erik = cluster.nodes[0].api(made["token"])
    assert erik.get("/v1/whoami").status == 401

    page.get_by_role("link", name="Queue").click()
    expect(page.locator(".row")).to_contain_text(["Needs an administrator"])
    look(page, "1-queue")
    page.get_by_role("link", name=made["hold"]).click()
    expect(card(page, "What will change")).to_contain_text("nameerik")
    look(page, "2-change")
    press(page, "Sign")
    confirm(page, "Sign with passkey")
    expect(page.get_by_role("status")).to_have_text(f"You signed {made['hold']}.")
    assert erik.get("/v1/whoami").ok()["name"] == "erik"
    signed = [record for record in all_verifiers_hold(cluster, tmp_path) if record["kind"] == "change"][-1]
    assert signed["by"] == "boris" and "client_data" in signed["proof"]
