"""docs/api.md and /openapi.json say what the node does."""

import json
import re
import subprocess

import jsonschema
import openapi_spec_validator
import pytest
from harness import ROOT
from harness.process import environment

PAGE = (ROOT / "docs/api.md").read_text()
EXAMPLES = re.findall(r"```sh\n(.*?)```\n(?:```json\n(.*?)```)?", PAGE, re.S)
TRANSFER = {"account": "A-1", "payee": "P-9", "amount": 750000.5}


@pytest.fixture(scope="module")
def cluster(make_module_cluster):
    return make_module_cluster(ROOT / "policies/finance.yaml", nodes=1)


def shortened(answer, shown):
    if not isinstance(shown, dict):
        return answer
    return {key: shortened(answer.get(key), value) for key, value in shown.items()}


@pytest.mark.parametrize("tls", [False, True])
def test_curl_and_grpcurl_work_as_shown(make_cluster, tls):
    cluster = make_cluster(ROOT / "policies/finance.yaml", nodes=1, start=False)
    cluster.nodes[0].configure(tls=tls)
    env = environment(**cluster.start().client_env(cluster.token("dev", role="treasurer", accounts=["A-1"])))
    assert {command.split()[0] for command, _ in EXAMPLES} == {"curl", "grpcurl"}
    for command, shown in EXAMPLES:
        if tls:
            command = command.replace("curl -s", "curl -s --cacert ca.pem").replace("-plaintext", "-cacert ca.pem")
            command = command.replace("#http:", "#https:")
        said = subprocess.check_output(
            ["sh", "-c", command], env=env | {"no_proxy": "*"}, cwd=cluster.folder, text=True
        )
        if shown:
            assert shortened(json.loads(said), json.loads(shown)) == json.loads(shown), said
        else:
            assert "sha256" in said or "mitr.v1.Gate.Decide\n" in said


def test_the_limits_have_the_defaults_shown(cluster):
    page = (ROOT / "docs/limits.md").read_text().partition("## Making room")[0]
    rows = re.findall(r"^\| `(\w+)` \| ([\d,]+) ([MG]iB)?", page, re.M)
    shown = {name: int(value.replace(",", "")) << {"MiB": 20, "GiB": 30, "": 0}[unit] for name, value, unit in rows}
    assert shown == cluster.admin.get("/v1/settings")["values"]


def test_openapi_is_valid_and_describes_real_requests_and_answers(cluster):
    document = dict(cluster.admin.get("/openapi.json"))
    openapi_spec_validator.validate(document)
    for schema in document["components"]["schemas"].values():
        schema["additionalProperties"] = False

    def check(value, described):
        schema = described["content"]["application/json"]["schema"]
        jsonschema.validate(dict(value), {**schema, "components": document["components"]})

    agent = cluster.nodes[0].api(cluster.token("payer", role="treasurer", accounts=["A-1"]))
    decide = document["paths"]["/v1/decide"]["post"]
    for queue in (False, True):
        call = {"session": "s", "tool": "wire_transfer", "args": TRANSFER, "queue": queue}
        check(call, decide["requestBody"])
        check(agent.post("/v1/decide", call).ok(), decide["responses"]["200"])
    check(agent.post("/v1/decide", {"tool": 7}), decide["responses"]["default"])
    for path in ("holds", "status", "journal", "overview", "settings", "tokens", "stops", "anchors", "policy"):
        check(cluster.admin.get(f"/v1/{path}").ok(), document["paths"][f"/v1/{path}"]["get"]["responses"]["200"])
    waiting = document["paths"]["/v1/holds/{hold}"]["get"]["parameters"]
    assert [(one["name"], one["in"]) for one in waiting] == [("hold", "path"), ("wait_ms", "query")]
