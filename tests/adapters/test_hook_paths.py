"""What the policy is shown of the folders and files in a host's call."""

import json

import pytest

from .hooks import EVENTS, Hook


@pytest.fixture
def project(agent):
    project = agent.home / "app"
    for folder in [".git", "src", ".gemini", "@types", "../.ssh"]:
        (project / folder).mkdir(parents=True)
    (project / ".gemini/settings.json").touch()
    for link, target in {"docs": "../.ssh", "new": agent.home / "absent", "loop": "loop", "../alias": "app"}.items():
        (project / link).symlink_to(target)
    return project


@pytest.fixture
def judged(gate, agent, project):
    """Gives the call as the gate got it, or else the hook's own refusal."""

    def judged(host, tool, args, *options, cwd=project, **env):
        trace = agent.home / "trace"
        trace.write_text("")
        hook = Hook(gate.binary, host, agent.env | env, "--record", trace, *options)
        answer = hook.event(EVENTS[host][0], tool, args, cwd=str(cwd))
        return json.loads(trace.read_text())["calls"][0] if trace.read_text() else json.dumps(answer)

    return judged


def test_the_project_is_not_the_shells_folder(judged, agent, project):
    def context(host, cwd, *options, **env):
        return judged(host, "Other", {}, *options, cwd=cwd, **env)["context"]

    home, named = str(agent.home), {"CLAUDE_PROJECT_DIR": str(agent.home / "alias")}
    assert context("claude-code", home, **named) == {"cwd": home, "project": str(project), "home": home}
    for host in EVENTS:
        assert context(host, agent.home / "alias/src")["project"] == str(project)
    (agent.home / ".git").mkdir()
    assert context("codex", agent.home / ".ssh", **named)["project"] == f"{home}/.ssh"
    assert context("codex", project, "--context", '{"project": "billing"}')["project"] == "billing"


@pytest.mark.parametrize(("host", "tool"), [("claude-code", "Write"), ("gemini", "write_file")])
def test_a_link_is_judged_by_where_it_leads(judged, agent, project, host, tool):
    def call(path):
        return judged(host, tool, {"file_path": path, "content": "x"})

    through_link = call("docs/key")
    assert through_link["args"] == {"file_path": f"{agent.home}/.ssh/key", "content": "x"}
    assert through_link["context"]["links"] == [f"{project}/docs/key"]
    assert call("new")["args"]["file_path"] == f"{agent.home}/absent"
    assert call(f"{agent.home}/alias/src/a")["args"]["file_path"] == f"{project}/src/a"
    for plain in ["src/../a", "./cafe\u0301", "100%", "/proc/self/cwd/a"]:
        assert call(plain)["args"]["file_path"] == plain
    assert "after a link" in call("docs/../a")
    assert "40 links" in call("loop")
    assert "4096 bytes" in call("a/" * 100_000)


def test_gemini_reads_at_signs_and_escapes(judged, project):
    def call(path, tool="write_file"):
        return judged("gemini", tool, {"file_path": path})

    for path in [
        "@.gemini/settings.json",
        "@/.gemini/settings.json",
        "%2Egemini%2fsettings.json",
        ".gem\0ini/settings.json",
    ]:
        assert call(path)["args"]["file_path"] == f"{project}/.gemini/settings.json"
    assert call("%2E%2E/x")["args"]["file_path"] == f"{project.parent}/x"
    assert call("~/x")["args"]["file_path"] == f"{project}/~/x"
    for literal in ["@types/a.ts", "%2E%zz"]:
        assert call(literal)["args"]["file_path"] == literal
    assert "encoded twice" in call("%252Egemini/settings.json")
    assert "give its whole path" in call("settings.json", "replace")
    assert "% escape" in judged("gemini", "glob", {"dir_path": "%2E%2E"})


def test_each_file_of_a_patch_is_followed(judged, agent):
    patch = "*** Update File: src/a\n *** Move to: {0}/b\n+docs/c\n*** Delete File: docs\n*** Delete File: {0}/d"
    seen = judged("codex", "apply_patch", {"command": patch.format("docs")})["args"]["command"]
    assert seen == patch.format(agent.home / ".ssh").replace("\n ", "\n")
