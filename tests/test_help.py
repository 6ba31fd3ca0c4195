"""What a new user meets on the command line."""

import re
import subprocess

from harness import ROOT, mitr, reserve_ports


def helps(*path):
    """The help of each command that has no subcommands."""
    text = mitr(*path, "--help").stdout
    listed = re.search(r"^Commands:\n(.*?)\n\n", text, re.M | re.S)
    if not listed:
        return {path: text}
    names = set(re.findall(r"^  ([\w-]+)", listed[1], re.M)) - {"help"}
    return {leaf: text for name in names for leaf, text in helps(*path, name).items()}


def test_every_command_has_an_example_and_a_place_in_the_manual():
    rows = [line for line in (ROOT / "docs/commands.md").read_text().splitlines() if line.startswith("| `")]
    for path, text in helps().items():
        assert f"mitr {' '.join(path)}" in text.partition("\nExample")[2], path
        assert any(f"`{path[0]}`" in row for row in rows), path


def test_bash_completes_a_subcommand():
    asked = 'COMP_WORDS=(mitr queue si); COMP_CWORD=2; _mitr mitr si queue; echo "${COMPREPLY[@]}"'
    script = f"{mitr('completions', 'bash').stdout}\n{asked}"
    assert subprocess.check_output(["bash"], input=script, text=True) == "sign\n"


def test_an_error_says_what_to_do_next(make_cluster):
    cluster = make_cluster("policy: p\ntools: {look: {tier: R0}}", nodes=1)
    assert "mitr token create" in cluster.run("decide", "look", status=2).stderr
    assert "mitr queue list" in cluster.run("queue", "show", "h-1", status=1).stderr
    cluster.run("decide", "look", token=cluster.token("reader"))
    assert "check the spelling" in cluster.run("freeze", "--tool", "lok").stderr
    assert cluster.run("freeze", "--tool", "look").stderr == ""
    with reserve_ports() as port:
        assert "check MITR_URL" in cluster.run("stops", "--url", f"http://127.0.0.1:{port}", status=2).stderr
