"""The README's commands do what it says. Its other ways in are run by test_manual.py."""

import re
import subprocess

from harness import ROOT, mitr, reserve_ports
from harness.process import shell_environment

README = (ROOT / "README.md").read_text()
# The block's own background jobs, however it ends.
STOP_NODES = "trap 'kill $(jobs -p); wait' EXIT\n"


def test_the_first_cluster_refuses_holds_allows_and_verifies(tmp_path):
    block = next(block for block in re.findall(r"```sh\n(.*?)```", README, re.S) if "mitr serve" in block)
    with reserve_ports() as port:
        block = re.sub(r":740(\d)", lambda found: f":{port + int(found[1])}", block)
        script = STOP_NODES + block.replace("mitr init cluster", f"mitr init cluster --port {port}")
        env = shell_environment()
        done = subprocess.run(["bash", "-c", script], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert (done.returncode, "error" in done.stderr) == (0, False), done.stderr
    assert re.findall(r"^(deny|hold|allow)\b.*: R\d", done.stdout, re.M) == ["deny", "hold", "allow", "allow", "deny"]
    split = done.stdout.partition("budget.unsigned_to_payee")[2]
    assert "1 director signature, through the queue" in split
    assert "no_splitting on wire_transfer: proved" in split
    assert "HOLDS" in done.stdout


def test_the_demo_tells_its_story_within_a_screen(tmp_path):
    said = mitr("demo", env={"TMPDIR": str(tmp_path)}).stdout
    assert re.findall("ALLOW|DENY|HOLDS?", said) == ["ALLOW", "DENY", "HOLD", "ALLOW", "DENY", "ALLOW", "HOLDS"]
    assert "single_signature" in said and "500000" in said
    assert len(said.splitlines()) <= 24
    assert list(tmp_path.iterdir()) == []


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_in_the_docs_leads_to_a_file_or_a_heading_and_every_page_is_listed():
    pages = sorted(ROOT.glob("docs/*.md"))
    for page in [*ROOT.glob("*.md"), *pages]:
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub("`[^`]*`", "", prose(page))):
            target = page.parent / name if name else page
            assert target.exists() and (not anchor or anchor in anchors(target)), f"{page.name}: {name}#{anchor}"
    assert [page.name for page in pages if f"docs/{page.name}" not in README] == []
