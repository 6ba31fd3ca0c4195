"""An archive in a folder: what a node still answers, and what the verifiers make of the segments."""

import dataclasses
import gzip
import hashlib
import json
import shutil
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from evidence import segments, story
from evidence.forger import compact
from evidence.segments import await_dropped, end_segment, names
from evidence.verifiers import WHOLE, all_verifiers_hold, in_process, in_rust
from harness import Cluster, mitr, wait_for

POLICY = (
    story.POLICY + "  daily: {tools: [pay], window: day, limit: 50}\n  recent: {tools: [pay], window: 1h, limit: 50}\n"
)
ENDINGS = [".jsonl.gz", ".preface.gz", ".index"]


@dataclasses.dataclass
class Told:
    cluster: Cluster
    folder: Path
    answers: dict
    whole: bytes
    before: list


def readings(cluster, answers):
    paths = [f"/v1/journal/consistency?old_size=7&size={answers['last']['seq']}"]
    for seq in (answers[name]["seq"] for name in ("read", "held", "redeemed", "halted")):
        paths += [
            f"/v1/journal/records/{seq}/explain",
            f"/v1/journal/inclusion?seq={seq}&size={answers['last']['seq']}",
        ]
    found = cluster.run("journal", "search", "--agent", "clerk", "--json").stdout
    return [found, cluster.run("anchor", "list").stdout, *(cluster.admin.get(path).ok() for path in paths)]


@pytest.fixture(scope="module")
def told(make_module_cluster):
    """The story, with a segment's end before each call. The node has dropped them all."""
    cluster = make_module_cluster(POLICY, nodes=1, init=segments.SMALL)
    folder, (node,) = cluster.folder / "archive", cluster.nodes
    cluster.run("cluster", "rotate-key", "n1")
    cluster.run("journal", "seal")
    answers = story.tell(cluster, lambda: end_segment(cluster))
    end_segment(cluster)
    whole, before = node.journal.read_bytes(), readings(cluster, answers)
    folder.mkdir()
    cluster.run("journal", "archive", "--to", folder.as_uri())
    cluster.run("settings", "local_bytes=0")
    await_dropped(cluster, answers["last"]["seq"])
    node.kill()
    cluster.start()
    shutil.copytree(folder, cluster.folder / "copy")
    return Told(cluster, cluster.folder / "copy", answers, whole, before)


def both(folder, *options):
    found = [in_rust(folder, "--replay", *options), in_process(WHOLE, folder, "--replay", *options)]
    assert found[0].status == found[1].status and found[0].text == found[1].text, found
    return found[0]


def copied(told, folder, numbers):
    chosen = [names(told.folder)[number] for number in numbers]
    folder.mkdir()
    for name in (name + ending for name in chosen for ending in ENDINGS):
        shutil.copy(told.folder / name, folder)
    return chosen


def just_after_its_preface(folder, name):
    micros = segments.preface(folder, name)[1]["ts_micros"] + 1
    return (datetime.fromtimestamp(0, UTC) + timedelta(microseconds=micros)).isoformat()


def test_joined_the_segments_are_the_journal_and_so_is_the_export(told, tmp_path):
    joined = segments.joined(told.folder)
    assert len(names(told.folder)) > 15 and told.whole.startswith(joined)
    all_verifiers_hold(told.cluster, tmp_path)
    assert (tmp_path / "journal.jsonl").read_bytes().startswith(told.whole)
    assert both(told.folder).status == 0


def test_a_node_answers_from_the_archive_as_it_did_from_its_file(told):
    assert readings(told.cluster, told.answers) == told.before


def test_each_part_replays_alone_and_says_what_it_trusts(told, tmp_path):
    count = len(names(told.folder))
    for first in range(1, count):
        folder = tmp_path / str(first)
        name, *_ = copied(told, folder, range(first, min(first + 3, count)))
        found = both(folder, "--since", just_after_its_preface(folder, name))
        assert found.status == 0, found.text
        assert "what was spent" in found.text.partition("Not proved")[2]


def test_times_choose_a_part_of_the_folder(told):
    middle = names(told.folder)[10]
    since = just_after_its_preface(told.folder, middle)
    found = both(told.folder, "--since", since, "--until", since)
    first, last = found.text.partition("the segments from ")[2].split()[:3:2]
    assert found.status == 0 and names(told.folder)[0] < first <= names(told.folder)[9] <= last < names(told.folder)[-1]


def rewrite(folder, name, ending, change):
    path = folder / f"{name}{ending}"
    path.write_bytes(gzip.compress(change(gzip.decompress(path.read_bytes()))))


def changed(folder, name, _):
    rewrite(folder, name, ".jsonl.gz", lambda lines: lines.replace(b"xxx", b"xyx", 1))


def changed_with_its_label(folder, name, other):
    old = segments.preface(folder, name)[0]["sha256"].encode()
    changed(folder, name, other)
    new = hashlib.sha256(gzip.decompress((folder / f"{name}.jsonl.gz").read_bytes())).hexdigest().encode()
    rewrite(folder, name, ".preface.gz", lambda text: text.replace(old, new))


def torn(folder, name, _):
    path = folder / f"{name}.jsonl.gz"
    path.write_bytes(path.read_bytes()[:-20])


def missing(folder, name, _):
    for ending in ENDINGS:
        (folder / f"{name}{ending}").unlink()


def missing_its_lines(folder, name, _):
    (folder / f"{name}.jsonl.gz").unlink()


def repeated(folder, name, other):
    for ending in ENDINGS:
        shutil.copy(folder / f"{other}{ending}", folder / f"{name}{ending}")


def repeated_under_its_number(folder, name, _):
    shutil.copy(folder / f"{name}.jsonl.gz", folder / f"{name[:13]}20990101T000000Z.jsonl.gz")


def copied_beside(folder, name, _):
    shutil.copy(folder / f"{name}.jsonl.gz", folder / f"{name} (copy).jsonl.gz")


def swapped(folder, name, other):
    one, two = folder / f"{name}.jsonl.gz", folder / f"{other}.jsonl.gz"
    lines = one.read_bytes()
    two.replace(one)
    two.write_bytes(lines)


@pytest.mark.parametrize("place", [0, 2])
@pytest.mark.parametrize(
    "harm",
    [
        changed,
        changed_with_its_label,
        torn,
        missing,
        missing_its_lines,
        repeated,
        repeated_under_its_number,
        copied_beside,
        swapped,
    ],
)
def test_both_verifiers_name_a_harmed_segment(told, tmp_path, harm, place):
    chosen = copied(told, tmp_path / "archive", range(4))
    harm(tmp_path / "archive", chosen[place], chosen[place + 1])
    found = both(tmp_path / "archive")
    assert found.status == 1 and f"segment {place:012}" in found.text, found.text


def test_a_preface_that_lacks_a_record_or_has_another_is_caught(told, tmp_path):
    (name,) = copied(told, tmp_path / "part", [3])
    label, header, *entries = segments.preface(tmp_path / "part", name)
    since = just_after_its_preface(tmp_path / "part", name)
    policy = next(entry for entry in entries if entry["record"]["kind"] == "policy")
    forged = {**policy, "record": {**policy["record"], "shadow": True}}
    unsigned = [entry for entry in entries if entry["record"]["kind"] != "member"]
    for others in (entries[1:], unsigned, [forged if entry is policy else entry for entry in entries]):
        text = b"".join(compact(line) + b"\n" for line in [label, {**header, "count": len(others)}, *others])
        (tmp_path / "part" / f"{name}.preface.gz").write_bytes(gzip.compress(text))
        for found in (
            in_rust(tmp_path / "part", "--since", since),
            in_process(WHOLE, tmp_path / "part", "--since", since),
        ):
            assert found.status == 1 and name in found.text, found.text


@pytest.mark.parametrize(
    ("url", "why"),
    [
        ("/srv/archive", "is like file:///"),
        ("s3://key:hunter2@bucket/mitr", "takes no user"),
        ("s3://bucket/mitr", "has no credentials"),
        ("file:///no/such/folder", "has no folder"),
        (None, "no copy of the archive"),
    ],
)
def test_a_place_that_cannot_be_the_archive_is_refused(told, tmp_path, url, why):
    said = told.cluster.run("journal", "archive", "--to", url or tmp_path.as_uri(), status=None)
    assert said.returncode and why in said.stderr and "hunter2" not in said.stderr


def test_no_segment_is_written_to_an_empty_folder_in_the_archives_place(make_cluster, tmp_path):
    cluster, folder = make_cluster(POLICY, nodes=1, init=segments.SMALL), tmp_path / "archive"
    folder.mkdir()
    cluster.run("journal", "archive", "--to", folder.as_uri())
    folder.rename(tmp_path / "unmounted")
    folder.mkdir()
    end_segment(cluster)
    wait_for(lambda: "mitr-archive.json" in json.dumps(cluster.admin.get("/v1/archive").ok()))
    folder.rmdir()
    (tmp_path / "unmounted").rename(folder)
    wait_for(lambda: cluster.admin.get("/v1/archive")["archived"] > 0)
    assert both(folder).status == 0


def test_a_restored_cluster_goes_on_in_a_folder_of_its_own_and_can_retire(make_cluster, tmp_path):
    first, folder = (
        make_cluster(POLICY, nodes=1, init=[*segments.SMALL, "--set", "local_bytes=0"]),
        tmp_path / "archive",
    )
    folder.mkdir()
    first.run("journal", "archive", "--to", folder.as_uri())
    token = first.token("clerk", role="clerk")
    old = first.nodes[0].api(token).decide("pay", story.payment(60)).ok()
    for _ in range(3):
        end_segment(first)
    wait_for(lambda: segments.status(first)["segments"] >= 2)
    await_dropped(first, old["seq"])
    first.run("cluster", "backup", tmp_path / "backup")
    shared = len(names(folder))
    end_segment(first)
    end_segment(first)
    wait_for(lambda: segments.status(first)["segments"] > shared)
    first.nodes[0].kill()
    trust = ["--trust", json.loads(segments.joined(folder).splitlines()[0])["sha256"]]

    def restore(into, port):
        done = mitr("cluster", "restore", tmp_path / "backup", into, "--nodes", 1, "--port", port, "--json")
        trust.extend(["--trust", json.loads(done.stdout)["trust"]])

    cluster = make_cluster(restore, nodes=1)
    assert "amount" in cluster.run("journal", "explain", old["seq"]).stdout
    cluster.run("unfreeze", "--all")
    end_segment(cluster)
    end_segment(cluster)
    await_dropped(cluster, next(iter(cluster.admin.get("/v1/journal?kind=restore")["records"]))["seq"])
    (own,) = folder.glob("restored-*")
    assert in_rust(own, *trust).status == 0

    assert "no segment is that old" in cluster.run("journal", "retire", "--older-than", "1d", status=1).stderr
    time.sleep(1)
    cluster.run("journal", "retire", "--older-than", "1s")
    first_kept = f"{segments.status(cluster)['retired_segments']:012}"
    wait_for(lambda: not list(folder.glob(f"{0:012}*")) and min(path.name for path in own.iterdir()) >= first_kept)
    new = cluster.nodes[0].api(token).decide("pay", story.payment(70)).ok()
    found = both(own, *trust)
    assert found.status == 0 and "retired all before it" in found.text
    assert cluster.admin.get(f"/v1/journal/records/{old['seq']}").code == "retired"
    assert "60 of 1000 was used" in cluster.run("journal", "explain", new["seq"]).stdout
    all_verifiers_hold(cluster, tmp_path, *trust)

    missing(own, names(own)[0], None)
    assert both(own, *trust).status == 1
