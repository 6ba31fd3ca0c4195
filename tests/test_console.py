"""The console, in real Chromium. To look at every page, run this file with `--basetemp DIR` and open DIR's pictures."""

import http.client
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from evidence.browser import SCREENS, card, chromium, confirm, device, press, sign_in
from evidence.calendar import Calendar
from harness import Raw, wait_for
from harness.office import POLICY, Office, payment
from playwright.sync_api import expect

MARKUP = '<img src=x onerror="alert(1)"><script>alert(2)</script>'


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def office(make_module_cluster):
    return Office(make_module_cluster(POLICY, nodes=1)).work()


@pytest.fixture
def visit(browser):
    """Signs in on a new device."""

    def visit(office, kind, place="", screen="narrow"):
        page = context.new_page()
        page.set_viewport_size(SCREENS[screen])
        page.goto(f"{office.node.url}/#/{place}")
        sign_in(page, office.tokens.get(kind, kind))
        return page

    with device(browser) as context:
        yield visit


def test_a_director_signs_on_a_phone_and_the_agents_call_then_runs(office, visit):
    page, args = visit(office, "signer"), payment(610000.25, "A-2")
    hold = office.hold(args)
    page.get_by_role("link", name=hold).click()
    expect(card(page, "Arguments")).to_contain_text("accountA-2payeeP-9amount610000.25")
    expect(card(page, "Why it is held")).to_contain_text("a director must sign")
    press(page, "Sign")
    confirm(page, "Cancel")
    assert office.agent.decide("wire_transfer", args)["verdict"] == "hold"

    press(page, "Sign")
    confirm(page, "Sign")
    expect(card(page, "Signatures")).to_contain_text("1 of 1 signatureirina (director)")
    ran = office.agent.decide("wire_transfer", args)
    assert (ran["verdict"], ran["proceed"], ran["hold"]) == ("allow", True, hold)
    expect(page.get_by_text(f"{hold} is not open")).to_be_visible()

    page = visit(office, "auditor", f"decisions/{ran['seq']}")
    expect(card(page, "Decision")).to_contain_text("Signedirina")
    expect(card(page, "Chain of retries").locator(".badge")).to_have_text(["hold", "allow"])


def test_a_rejection_closes_the_hold_with_its_reason(office, visit):
    hold = office.hold(payment(700000))
    page = visit(office, "signer", f"queue/{hold}")
    press(page, "Reject")
    page.get_by_label("Reason").fill("Не тот получатель")
    confirm(page, "Reject")
    expect(page.get_by_role("status")).to_have_text(f"You rejected {hold}.")
    assert office.agent.post("/v1/decide", {"session": "s-1", "hold": hold}).code == "no_such_hold"
    assert office.node.records("hold")[-1]["reason"] == "Не тот получатель"


@pytest.mark.parametrize(
    "kind, pages, buttons",
    [
        ("signer", ["Queue", "Signed", "Keys"], ["Reject", "Sign"]),
        ("agent", [], ["Revoke"]),
        ("auditor", ["Overview", "Queue", "Decisions", "Policy", "Cluster"], []),
        ("admin", ["Overview", "Queue", "Decisions", "Policy", "Cluster", "Keys"], ["Reject"]),
    ],
)
def test_a_reader_sees_only_what_its_kind_may(office, visit, kind, pages, buttons):
    page = visit(office, kind, f"queue/{office.held}")
    expect(card(page, "Arguments")).to_contain_text("sees them masked" if kind == "auditor" else "750000")
    expect(page.locator("nav a")).to_have_text(pages)
    expect(page.locator("main button")).to_have_text(buttons)


def test_a_wrong_or_revoked_token_leads_to_the_sign_in_page(office, visit):
    page = visit(office, "mitr_wrong")
    expect(page.get_by_role("alert")).to_contain_text("unknown or revoked")
    sign_in(page, office.cluster.token("leaver", "signer"))
    expect(page.get_by_role("heading", name="Queue")).to_be_visible()
    page.reload()
    expect(page.get_by_role("heading", name="Queue")).to_be_visible()
    assert page.context.cookies() == []
    office.cluster.admin.post("/v1/tokens/revoke", {"name": "leaver"}).ok()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert page.evaluate("sessionStorage.length + localStorage.length") == 0


def test_decisions_are_live_and_searchable_with_their_rules_facts_and_retries(office, visit):
    page = visit(office, "auditor", "decisions", "wide")
    expect(page.locator(".row").first).to_be_visible()
    office.agent.decide("check_counterparty", {"payee": "P-LIVE"}).ok()
    expect(page.locator(".row").first).to_contain_text("P-LIVE")
    page.get_by_label("Tool").fill("wire_transfer")
    page.get_by_label("Verdict").select_option("deny")
    press(page, "Search")
    expect(page.locator(".row")).to_contain_text(["600000", "900000"])
    expect(page.locator(".row")).to_have_count(2)
    page.locator(".row").first.click()
    expect(card(page, "Rules").locator("li").first).to_have_text("failedsingle_signature")
    expect(card(page, "Facts")).to_contain_text("args.amount600000")
    expect(card(page, "Facts")).to_contain_text("agent.roletreasurer")
    expect(card(page, "Chain of retries").locator(".badge")).to_have_text(["deny", "deny", "allow"])


def test_an_administrator_freezes_unfreezes_and_releases(office, visit):
    page = visit(office, "admin", "cluster")
    press(page, "Freeze an agent")
    page.get_by_role("textbox").fill("nobody")
    confirm(page, "Freeze")
    expect(page.get_by_role("dialog")).to_contain_text("No caller has this name")
    page.get_by_role("textbox").fill("treasury-agent")
    confirm(page, "Freeze")
    press(page, "Unfreeze")
    assert office.agent.decide("get_balance", {"account": "A-1"}).violated == ["frozen"]
    confirm(page, "Unfreeze")
    expect(page.get_by_role("dialog")).to_have_count(0)
    press(page, "Release")
    confirm(page, "Release")
    expect(page.get_by_text("Nothing is frozen or halted")).to_be_visible()
    assert office.agent.decide("get_balance", {"account": "A-1"})["proceed"]
    assert office.agent.decide("drop_database", session="s-2")["retry_of"]["round"] == 1


def test_markup_stays_text_and_hidden_characters_and_exact_digits_show(office, visit):
    args = {
        MARKUP: MARKUP,
        "payee": "P-9\u202e\u200b\x1b[2J\U000e0041\u00a0",
        "bank": " sberb\u0430nk\nСбербанк",
        "__proto__": {"constructor": [None, "", "5"]},
        "exact": Raw("12345678901234567890.10"),
        "power": Raw("0.75e+6"),
        "long": "x" * 200_000 + "the end",
    }
    hold = office.hold(args, "file_claim", session=MARKUP)
    page = visit(office, "signer", f"queue/{hold}")
    shown = card(page, "Arguments")
    expect(shown.locator("mark")).to_have_text(["U+202E U+200B U+001B", "U+E0041 U+00A0", "␣", "sberb\u0430nk"])
    for text in (
        MARKUP * 2,
        "__proto__constructornullempty text5",
        "12345678901234567890.10",
        "0.75e+6 = 750000",
        "the end",
    ):
        assert text in shown.text_content()
    expect(card(page, "Why it is held")).to_contain_text("<img src=x onerror=alert(1)>U+001B[2J")
    assert page.locator("main img, main script").count() == 0

    refused = [office.agent.decide(f"{MARKUP}\u202e", {"a": MARKUP}, session="s-9").ok() for _ in range(4)]
    page = visit(office, "admin")
    for place in ("overview", "decisions", f"decisions/{refused[0]['seq']}", "cluster"):
        page.goto(f"{office.node.url}/#/{place}")
        expect(page.locator("main")).to_contain_text(f"{MARKUP}U+202E")
        assert page.locator("main img, main script").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_the_browser_enforces_the_content_security_policy(office, browser):
    page = browser.new_page()
    policy = page.goto(office.node.url).headers["content-security-policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    for attempt in ("document.body.innerHTML = '<b>'", "document.createElement('script').text = '1'"):
        with pytest.raises(Exception, match="Trusted"):
            page.evaluate(attempt)
    page.close()


class OtherSite(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        target = self.server.target
        self.wfile.write(f'<form method=post action="{target}/v1/freeze"><button>Go</button></form>'.encode())
        self.wfile.write(f'<a href="{target}/#/queue">A call awaits you</a>'.encode())


def test_another_site_can_link_to_the_console_but_not_post_to_it(office, visit):
    page = visit(office, "admin")
    expect(page.get_by_role("heading", name="Overview")).to_be_visible()
    with ThreadingHTTPServer(("127.0.0.1", 0), OtherSite) as site:
        site.target = office.node.url
        threading.Thread(target=site.serve_forever, args=[0.05], daemon=True).start()
        page.goto(f"http://127.0.0.1:{site.server_port}/")
        with page.expect_response("**/v1/freeze") as answer:
            press(page, "Go")
        assert answer.value.status == 403
        expect(page.locator("body")).to_contain_text("cross_site")
        page.goto(f"http://127.0.0.1:{site.server_port}/")
        page.get_by_role("link").click()
        expect(page.get_by_role("heading", name="Queue")).to_be_visible()
        site.shutdown()


@pytest.mark.parametrize(
    "headers, status",
    [
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://HOST.other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://HOST"}, 200),
        ({"Origin": "https://proxy.example", "Sec-Fetch-Site": "same-origin"}, 200),
        ({}, 200),
    ],
)
def test_a_cross_site_request_is_refused_even_with_a_token(office, headers, status):
    host = urlsplit(office.node.url).netloc
    headers = {name: value.replace("HOST", host) for name, value in headers.items()}
    connection = http.client.HTTPConnection(host)
    connection.request(
        "POST", "/v1/journal/checkpoint", "{}", {"Authorization": f"Bearer {office.tokens['admin']}"} | headers
    )
    response = connection.getresponse()
    assert (response.status, response.getheader("Access-Control-Allow-Origin")) == (status, None)
    connection.close()


def test_every_page_fits_both_screens_with_no_data_and_with_some(make_cluster, visit, tmp_path, request):
    calendar = Calendar()
    request.addfinalizer(calendar.close)
    office = Office(make_cluster(POLICY, env={"MITR_CALENDARS": calendar.url}))
    page = visit(office, "admin")

    def look(name, place, text):
        page.goto(f"{office.node.url}/#/{place}")
        expect(page.locator("main")).to_contain_text(text)
        expect(page.get_by_text("Loading…")).to_have_count(0)
        for screen, size in SCREENS.items():
            page.set_viewport_size(size)
            page.screenshot(path=tmp_path / f"{name}-{screen}.png", full_page=True)
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), (name, screen)

    press(page, "Sign out")
    look("sign-in", "", "Paste the token")
    sign_in(page, office.tokens["admin"])
    look("empty-overview", "overview", "No call was decided")
    look("empty-queue", "queue", "No call is waiting")
    look("empty-decisions", "decisions", "No call has been decided")
    look("empty-cluster", "cluster", "No day is sealed")
    office.work().cluster.admin.post("/v1/journal/seal").ok()
    look("overview", "overview", "11allowed1held5denied1halted2shadow denials")
    look("queue", "queue", office.held)
    look("hold", f"queue/{office.held}", "Nobody has signed")
    look("decisions", "decisions", "shadow deny")
    look("decision", f"decisions/{office.chain[1]['seq']}", "Chain of retries")
    look("cluster", "cluster", "pending")
    look("empty-policy", "policy", "No candidate is running")
    candidate = "policy: next\nlists: {payees: {keys: exact}}\ntools: {unheard_of: {tier: R0}}"
    office.cluster.admin.post("/v1/policy/candidate", {"source": candidate}).ok()
    office.cluster.run("list", "load", "payees", "-", input="P-9")
    wait_for(
        lambda: office.agent.decide("unheard_of").ok() and office.cluster.admin.get("/v1/policy/candidate")["differed"]
    )
    look("policy", "policy", "unheard_oftool.unknowndenyallow")
    expect(card(page, "Lists")).to_contain_text("payeesready1")
    card(page, "Candidate").get_by_role("link").first.click()
    expect(card(page, "Decision")).to_contain_text("Candidateallow")
    page.goto(f"{office.node.url}/#/cluster")
    for node in office.cluster.nodes[1:]:
        node.kill()
    page.reload()
    look("no-quorum", "cluster", "No quorum")
    office.node.kill()
    expect(card(page, "Nodes")).to_contain_text("This node does not answer. What you see may be out of date.")
