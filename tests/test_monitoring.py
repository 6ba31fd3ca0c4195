"""Metrics, health, the alert rules and the overview, against what was really decided."""

import json
import re
import resource
import shutil
import subprocess

import pytest
from evidence.calendar import Calendar
from harness import ROOT, wait_for
from harness.grpc_api import GrpcApi
from harness.office import POLICY, Office, payment
from prometheus_client.openmetrics.parser import text_string_to_metric_families

PLAIN = "policy: p\ntools: {look: {tier: R0}}\n"


@pytest.fixture(scope="module")
def office(make_module_cluster):
    calendar = Calendar()
    office = Office(make_module_cluster(POLICY, nodes=1, env={"MITR_CALENDARS": calendar.url})).work()
    office.cluster.admin.post("/v1/journal/seal").ok()
    yield office
    calendar.close()


def scrape(node):
    """Values by name less `mitr_`, or by name and labels' values."""
    families = text_string_to_metric_families(node.api().get("/metrics").ok()["text"])
    samples = (sample for family in families for sample in family.samples)
    return {" ".join([sample.name.removeprefix("mitr_"), *sample.labels.values()]): sample.value for sample in samples}


def health(node, service=""):
    address, request = node.url.removeprefix("http://"), json.dumps({"service": service})
    command = ["grpcurl", "-plaintext", "-d", request, address, "grpc.health.v1.Health/Check"]
    done = subprocess.run(command, capture_output=True, text=True)
    return json.loads(done.stdout)["status"] if done.returncode == 0 else done.stderr


def test_the_counts_are_those_of_the_journal(office):
    metrics, records = scrape(office.node), office.node.records("decision")
    counted = {name: value for name, value in metrics.items() if name.startswith("decisions_total")}
    names = [f"decisions_total {record['tier']} {record['verdict']}" for record in records]
    assert len(counted) == 24 and counted == {name: names.count(name) for name in counted}
    proofs = [record["proof"]["by"] for record in records]
    assert metrics["cache_hits_total"] == proofs.count("cache") == 1
    assert metrics["solver_duration_seconds_count"] >= proofs.count("z3") > 0
    assert metrics["commit_duration_seconds_count"] > metrics["call_duration_seconds_count"] == len(records)
    assert metrics["call_duration_seconds_sum"] > metrics["solver_duration_seconds_sum"] > 0
    wanted = {"shadow_denials_total": 2, "disagreements_total": 0, "open_holds": 1, "has_leader": 1, "lag_records": 0}
    assert {name: metrics[name] for name in wanted} == wanted
    wait_for(lambda: scrape(office.node)["unsigned_records"] == 0 and "anchor_age_seconds" in scrape(office.node))


def test_the_overview_is_exact_for_a_short_journal(office):
    overview = office.cluster.admin.get("/v1/overview?minutes=15").ok()
    totals = [sum(one[name] for one in overview["buckets"]) for name in ("allow", "hold", "deny", "halt", "shadow")]
    assert (totals, overview["tiers"], overview["one_in"]) == ([11, 1, 5, 1, 2], [4, 1, 2, 2, 1, 10], 1)
    rules = [(one["tool"], one["rule"], one["count"]) for one in overview["rules"] + overview["shadow_rules"]]
    assert rules == [
        ("drop_database", "tool.unknown", 4),
        ("wire_transfer", "single_signature", 2),
        ("refund", "small_refund", 2),
    ]
    budgets = [(one["name"], one["limit"]) for one in overview["budgets"]]
    assert sorted(budgets) == [
        ("daily_drafts", "100000000"),
        *[("daily_payouts", "2000000")] * 2,
        ("unsigned_in_all", "10000000"),
        *[("unsigned_to_payee", "500000")] * 3,
    ]
    assert office.cluster.admin.get("/v1/overview?minutes=0").status == 400


def test_the_overview_samples_a_long_journal_and_still_finds_its_one_refusal(make_cluster):
    cluster = make_cluster(PLAIN + "budgets: {looks: {tools: [look], per: [], window: forever, limit: 20000}}", nodes=1)
    agent = cluster.nodes[0].api(cluster.token("reader"), GrpcApi, timeout=200)
    agent.decide("rare").ok()
    events = agent.decide_stream([{"session": "s", "tool": "look"}] * 10_100)
    allowed = sum("decision" in event for event in events)
    overview = wait_for(lambda: (answer := cluster.admin.get("/v1/overview")).status == 200 and answer)
    assert overview["one_in"] == 2 and sum(overview["tiers"]) == pytest.approx(allowed, rel=0.02)
    assert [(one["tool"], one["count"]) for one in overview["rules"]] == [("rare", 1)]
    assert [(one["name"], one["used"]) for one in overview["budgets"]] == [("looks", str(allowed))]


def test_errors_and_repeats_are_counted_apart_and_names_add_no_series(office):
    before = scrape(office.node)
    for _ in range(2):
        office.agent.decide("a_new_tool", payment(1), "a-new-session", id="once").ok()
    office.agent.post("/v1/freeze", {"all": True})
    after = scrape(office.node)
    grown = {name: after[name] - before[name] for name in after if "_total" in name and after[name] != before[name]}
    assert after.keys() == before.keys()
    assert grown == {"decisions_total R5 deny": 1, "repeats_total": 1, "errors_total 403": 1}


def test_the_rules_and_the_page_name_exactly_what_exists(office):
    rules, page = (ROOT / "cluster/alerts.yml").read_text(), (ROOT / "docs/monitoring.md").read_text()

    def metrics_in(text):
        return {re.sub("_(bucket|sum|count)$", "", name) for name in re.findall(r"mitr_(\w+)", text)}

    served = metrics_in(" ".join(f"mitr_{name}" for name in scrape(office.node)))
    assert metrics_in(rules) <= served == metrics_in(page)
    assert set(re.findall(r"Mitr\w+", rules)) == set(re.findall(r"Mitr\w+", page))


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed")
def test_the_rules_fire_on_faults_and_not_on_an_idle_cluster():
    subprocess.run(["promtool", "test", "rules", ROOT / "tests/alerts.yml"], check=True)


def test_a_node_without_a_quorum_says_so_in_its_health_and_metrics(make_cluster):
    cluster = make_cluster(PLAIN, nodes=2)
    node, agent = cluster.nodes[0], cluster.token("reader")
    assert health(node) == health(node, "mitr.v1.Gate") == "SERVING"
    assert "NotFound" in health(node, "other.Service")
    cluster.nodes[1].kill()
    wait_for(lambda: scrape(node)["voters_reachable"] == 1)
    assert (health(node), scrape(node)["voters"]) == ("NOT_SERVING", 2)

    urls = ",".join(each.url for each in reversed(cluster.nodes))
    said = cluster.run("decide", "look", "--url", urls, token=agent, status=2).stderr
    assert node.url in said and "`mitr cluster status` shows" in said


def test_a_node_that_cannot_write_still_serves_its_metrics_health_and_console(make_cluster):
    cluster = make_cluster(PLAIN, nodes=1, start=False)
    node = cluster.nodes[0].start(prefix=["sh", "-c", 'trap "" XFSZ; exec "$@"', "sh"]).wait_ready()
    agent = node.api(cluster.token("reader"))
    agent.decide("look").ok()
    resource.prlimit(node.process.pid, resource.RLIMIT_FSIZE, (1, 1))
    wait_for(lambda: agent.decide("look").code == "storage")
    wait_for(lambda: scrape(node)["serving"] == 0)
    assert (scrape(node)["decisions_total R0 allow"], health(node)) == (1, "NOT_SERVING")
    assert node.api().get("/").status == node.api().get("/healthz").status == 200
