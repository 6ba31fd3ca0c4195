"""One real journal and its extract, changed in seeded ways, before all three verifiers."""

import json
import random
from contextlib import closing
from types import SimpleNamespace

import pytest
from evidence import story
from evidence.calendar import Calendar
from evidence.forger import Forgery, signed_anew, with_own_keys
from evidence.verifiers import EXTRACT, WHOLE, alone, in_process, in_rust


@pytest.fixture(scope="module")
def real(make_module_cluster):
    with closing(Calendar()) as calendar:
        cluster = make_module_cluster(story.POLICY, env={"MITR_CALENDARS": calendar.url})
        cluster.run("journal", "checkpoint")
        seqs = {name: answer.get("seq") for name, answer in story.tell(cluster).items()}
        cluster.run("journal", "seal")
        extract = cluster.run("audit", "export", "--tool", "pay").stdout.encode().splitlines()
        kept = cluster.folder / "kept.checkpoint"
        kept.write_text(cluster.run("journal", "checkpoint").stdout)
        lines = cluster.run("journal", "export").stdout.encode().splitlines()
        for node in cluster.nodes:
            node.kill()
    return SimpleNamespace(lines=lines, records=list(map(json.loads, lines)), extract=extract, kept=kept, seqs=seqs)


@pytest.fixture
def check(tmp_path):
    """Gives the Python verifier's finding, once the Rust one is seen to agree with it."""

    def check(lines, *options, script=WHOLE):
        path = tmp_path / "ledger.jsonl"
        path.write_bytes(lines if isinstance(lines, bytes) else joined(lines))
        python, rust = in_process(script, path, *options), in_rust(path, *options)
        assert python.status == rust.status, (python, rust)
        if python.status == 0:
            assert python.text == rust.text
        elif python.status != 2 and script == WHOLE:
            assert python.seq == rust.seq, (python, rust)
        python.both = [python, rust]
        return python

    return check


def joined(lines):
    return b"".join(line + b"\n" for line in lines)


def outcome(finding):
    return finding.status, finding.seq


def changed_bytes(lines, count, seed):
    """Each case: the line's number, the byte's place in it, and the file. Every line's two ends are tried too."""
    rng = random.Random(seed)
    places = [(number, rng.choice([0, len(line) - 1, len(line)])) for number, line in enumerate(lines)]
    places += [(number, rng.randrange(len(lines[number]))) for number in rng.choices(range(len(lines)), k=count)]
    for number, at in places:
        line = bytearray(lines[number] + b"\n")
        line[at] = rng.choice([byte for byte in [line[at] ^ 1, line[at] ^ 32, *b" \n\r0\xff"] if byte != line[at]])
        yield number, at, joined(lines[:number]) + line + joined(lines[number + 1 :])


def moved_lines(lines, first, seed):
    """Each case: the first place whose line is not its own, and the lines."""
    rng = random.Random(seed)
    for at in range(first, len(lines)):
        yield at, lines[:at] + lines[at + 1 :]
        yield at + 1, lines[: at + 1] + lines[at:]
        other = rng.choice([other for other in range(first, len(lines)) if other != at])
        yield at, [*lines[:at], lines[other], *lines[at:]]
        swapped = list(lines)
        swapped[at], swapped[other] = lines[other], lines[at]
        yield min(at, other), swapped


def test_the_real_files_hold_with_each_script_alone_in_a_folder(real, check):
    trust = ["--trust", real.records[0]["sha256"]]
    assert alone(WHOLE, "gate_actions.jsonl", joined(real.lines), "--replay").status == 0
    assert alone(EXTRACT, "audit.jsonl", joined(real.extract)).status == 0
    assert "18 verdicts follow" in check(real.lines, "--replay", "--checkpoint", real.kept, *trust).text
    assert "11 decisions are in" in check(real.extract, *trust, script=EXTRACT).text


@pytest.mark.parametrize("script", [WHOLE, EXTRACT])
def test_a_file_saved_on_windows_reads_the_same(real, check, script):
    lines = real.lines if script == WHOLE else real.extract
    saved = b"\xef\xbb\xbf" + b"\r\n\r\n".join(lines)
    assert check(saved, script=script) == check(lines, script=script)


@pytest.mark.parametrize("data", [b"", b"\n\n", b"\x1b[2J\xff", b'{"hello":1}\n', b"[" * 100_000])
def test_what_is_no_journal_is_unreadable(check, data):
    assert check(data).status == check(data, script=EXTRACT).status == 2


def test_a_changed_byte_of_a_journal_is_found_at_its_record(real, check):
    for number, _, data in changed_bytes(real.lines, 120, seed=1):
        found = check(data)
        assert (found.status, number) == (2, 0) or outcome(found) == (1, number), data


def test_a_dropped_inserted_repeated_or_swapped_record_is_found_at_its_place(real, check):
    for at, lines in moved_lines(real.lines, 0, seed=2):
        found = check(lines)
        assert found.status == 3 if lines == real.lines[:-1] else outcome(found) == (1, at)


def test_a_changed_byte_of_an_extract_is_found_at_its_record(real, check):
    for number, at, data in changed_bytes(real.extract, 120, seed=3):
        found, line = check(data, script=EXTRACT), real.extract[number]
        assert found.status != 0, data
        # A record is named by the seq in its own start, so that must be readable.
        if number > 0 and found.status == 1 and line.index(b'"kind"') + 30 < at < len(line) - 1:
            seq = json.loads(line)["record"]["seq"]
            assert data.count(b"\n") > len(real.extract) or [each.seq for each in found.both] == [seq, seq]


def test_a_dropped_inserted_repeated_or_swapped_line_of_an_extract_is_found(real, check):
    for _, lines in moved_lines(real.extract, 1, seed=4):
        found = check(lines, script=EXTRACT)
        assert found.status == 1
        assert found.both[0].seq == found.both[1].seq


@pytest.mark.parametrize("with_checkpoints", [True, False])
def test_an_edit_with_both_chains_recomputed_does_not_hold(real, check, with_checkpoints):
    for seq in random.Random(5).sample([record["seq"] for record in real.records if "id" in record], 4):
        forgery = Forgery(real.lines[:seq]).add({**real.records[seq], "id": "edited"})
        for record in real.records[seq + 1 :]:
            if with_checkpoints or record["kind"] not in ("checkpoint", "seal", "anchor"):
                forgery.add(record)
        signed = max(record["size"] for record in real.records[:seq] if record["kind"] == "checkpoint")
        found = check(forgery.lines)
        assert found.status == (1 if with_checkpoints else 3)
        assert signed <= found.seq <= seq


def test_a_forged_member_signs_nothing(real, check):
    member = with_own_keys({**real.records[0], "ts": real.records[-1]["ts"], "kind": "member"})
    found = check(Forgery(real.lines).add(member).sign().lines)
    assert outcome(found) == (1, len(real.lines) + 1)
    assert "majority" in found.text


def test_a_forged_restore_holds_only_for_one_who_trusts_it(real, check):
    restore = with_own_keys({**real.records[0], "ts": real.records[-1]["ts"], "kind": "restore", "origin": "new"})
    lines = Forgery(real.lines).add(restore).sign().lines
    found = check(lines)
    assert outcome(found) == (3, len(real.lines))
    assert check(lines, *found.text.splitlines()[0].split()[-4:]).status == 0


def test_a_cut_tail_is_found_given_a_kept_checkpoint(real, check):
    for end in range(1, len(real.lines) - 1):
        assert outcome(check(real.lines[:end], "--checkpoint", real.kept)) == (1, end)


def test_another_clusters_file_is_found_given_the_genesis_or_a_checkpoint(real, check):
    other = signed_anew(real.records)
    assert check(other, "--replay").status == 0
    assert outcome(check(other, "--trust", real.records[0]["sha256"])) == (1, 0)
    assert outcome(check(other, "--checkpoint", real.kept)) == (1, 0)
    assert outcome(check(real.extract, "--trust", json.loads(other[0])["sha256"], script=EXTRACT)) == (1, 0)


def test_one_voter_alone_signs_nothing(real, check):
    assert check(Forgery(signed_anew(real.records)[:-1]).sign(["n1"]).lines).status == 1
    assert check(Forgery(signed_anew(real.records)[:-1]).sign(["n1", "n1"]).lines).status == 1


def allowed(record, **changes):
    kept = {name: value for name, value in record.items() if name not in ("failed", "round", "halted_until")}
    budgets = [{**entry, "until": 2**63 - 1} for entry in record.get("budgets", [])]
    proof = {"by": "z3", "result": "unsat"}
    return {**kept, "verdict": "allow", "proceed": True, "proof": proof, "budgets": budgets, **changes}


def with_fact(record, old, new):
    return {**record, "facts": [new if fact == old else fact for fact in record["facts"]]}


def with_budget(record, **changes):
    return {**record, "budgets": [{**record["budgets"][0], **changes}]}


LIES = [
    ("refused", allowed, "the rules that fail are"),
    ("refused", lambda r: allowed(r, failed=r["failed"]), "the policy gives deny"),
    ("refused", lambda r: allowed(with_fact(r, "0", "1")), "signed('director') was 0"),
    ("refused", lambda r: {**r, "proceed": True, "budgets": allowed(r)["budgets"]}, "whether it proceeds"),
    ("refused", lambda r: {**r, "round": 2}, "round or halt is miscounted"),
    ("paid", lambda r: {**r, "verdict": "deny", "round": 1}, "the policy gives allow"),
    ("paid", lambda r: {**r, "proof": {"by": "cache", "from": 1}}, "no proof"),
    ("paid", lambda r: {**r, "tier": "R0"}, "tier is wrong"),
    ("paid", lambda r: {**r, "policy": "0" * 64}, "policy then in force"),
    ("paid", lambda r: {**r, "agent": "nobody"}, "no valid token"),
    ("paid", lambda r: {**r, "matrix": 0}, "its tool's rules"),
    ("paid", lambda r: {**r, "budgets": []}, "does not spend"),
    ("paid", lambda r: with_budget(r, spend="1"), "not the policy's"),
    ("paid", lambda r: with_budget(r, until=1), "at the wrong time"),
    ("over_budget", lambda r: allowed(with_fact(r, "999.5", "0")), "overspends budget payouts"),
    ("over_budget", lambda r: allowed(with_budget(with_fact(r, "999.5", "0"), used="0")), "overspends budget payouts"),
    ("redeemed", lambda r: {**r, "fingerprint": "0" * 32}, "another call"),
    ("last", lambda r: {**r, "hold": "h-1"}, "hold is not open"),
    ("halt", lambda r: {**r, "verdict": "deny"}, "the policy gives halt"),
    ("halted", allowed, "the policy gives halt"),
    ("frozen", allowed, "freezes then in force"),
    ("unknown", allowed, "names its tool"),
]


@pytest.mark.parametrize(("name", "lie", "why"), LIES)
def test_a_replay_finds_a_lie_that_is_chained_and_signed(real, check, name, lie, why):
    seq = real.seqs[name]
    lines = signed_anew([*real.records[:seq], lie(real.records[seq])])
    assert check(lines).status == 0
    found = check(lines, "--replay")
    assert outcome(found) == (1, seq)
    assert all(why in each.text for each in found.both), found.both


def test_a_replay_finds_a_hold_or_a_refund_that_is_used_twice(real, check):
    [outcome_seq] = [record["seq"] for record in real.records if "refunds" in record]
    for seq in [real.seqs["redeemed"], outcome_seq]:
        assert outcome(check(signed_anew([*real.records[: seq + 1], real.records[seq]]), "--replay")) == (1, seq + 1)
