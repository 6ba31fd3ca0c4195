"""The scripts' own cryptography, against published vectors."""

import base64
import hashlib
import json
import random
import re
import subprocess
import sys

import pytest
from evidence.forger import key_of
from evidence.verifiers import VERIFY, WHOLE, load
from harness import shared

script = load(WHOLE)


def vectors(name):
    return shared(f"vectors/{name}")


def test_the_scripts_are_built_from_their_sources():
    subprocess.run([sys.executable, VERIFY / "build.py", "--check"], check=True)


def test_streebog_gives_the_reference_digests_alone_and_in_a_batch():
    folder = vectors("streebog")
    expected = dict(re.findall(r"md_gost12_256\((\w+)\)= (\w+)", (folder / "dgst.result").read_text()))
    expected = {(folder / name).read_bytes(): digest for name, digest in expected.items() if (folder / name).exists()}
    assert len(expected) >= 6
    assert [digest.hex() for digest in script.streebog256(list(expected))] == list(expected.values())
    short = [message for message in expected if len(message) < 10_000]
    assert [load("iss_verifier").streebog256([message])[0].hex() for message in short] == [expected[m] for m in short]


def test_roots_and_inclusion_proofs_are_the_references():
    roots, tree = json.loads(vectors("rfc6962/roots.json").read_text()), script.Tree()
    for size, leaf in enumerate(roots["leaf_inputs_hex"], 1):
        tree.add(script.leaf_hash(bytes.fromhex(leaf)))
        assert tree.root().hex() == roots["root_by_size_hex"][size]
    for case in json.loads(vectors("rfc6962/inclusion.json").read_text()):
        leaf, root, *proof = map(base64.b64decode, [case["leafHash"] or "", case["root"] or "", *(case["proof"] or [])])
        try:
            holds = len(leaf) == 32 and script.root_from(case["treeSize"], case["leafIdx"], leaf, proof) == root
        except ValueError:
            holds = False
        assert holds != case["wantErr"], case["file"]


def test_the_reference_note_verifies_and_a_changed_one_does_not():
    name, _, key = vectors("c2sp/example.vkey").read_text().strip().split("+", 2)
    text, line = vectors("c2sp/example.note").read_text().split("\n\n")
    key, signature = base64.b64decode(key)[1:], base64.b64decode(line.split()[2])
    assert script.note_signature_holds(name, key, text + "\n", signature)
    assert not script.note_signature_holds(name, key, text, signature)


def test_ed25519_takes_a_librarys_signatures_and_none_with_a_bit_flipped():
    rng, key = random.Random(1), key_of("any")
    public = key.public_key().public_bytes_raw()
    for _ in range(100):
        message = rng.randbytes(rng.randrange(200))
        signature = key.sign(message)
        flipped = (int.from_bytes(signature, "little") ^ 1 << rng.randrange(512)).to_bytes(64, "little")
        assert script.signature_holds(public, message, signature)
        assert not script.signature_holds(public, message, flipped)


def test_the_reference_proofs_read_as_the_reference_client_reads_them():
    folder = vectors("ots")
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        data = (folder / name).read_bytes()
        if "attestations" not in expected:
            with pytest.raises(ValueError, match="not a usable"):
                script.Stamp(data)
            continue
        stamp = script.Stamp(data)
        blocks = {(each["height"], each["msg"]) for each in expected["attestations"] if "Bitcoin" in each["type"]}
        assert stamp.digest.hex() == expected["digest"], name
        assert {(height, message.hex()) for height, message in stamp.bitcoin} == blocks, name


def test_the_real_header_verifies_its_proof_and_no_other():
    folder = vectors("ots")
    headers = script.parse_headers((folder / "bitcoin-headers.json").read_text())
    stamp = script.Stamp((folder / "hello-world.txt.ots").read_bytes())
    assert stamp.digest == hashlib.sha256((folder / "hello-world.txt").read_bytes()).digest()
    assert stamp.blocks(headers) == [(358391, 1432827678)]
    with pytest.raises(ValueError, match="Merkle root"):
        script.Stamp((folder / "bad-stamp.txt.ots").read_bytes()).blocks(headers)
