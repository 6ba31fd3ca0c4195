"""The Python verifiers' readers: notes, OpenTimestamps proofs, and records past the hashes that would stop a change."""

import contextlib
import sys

import atheris
from opentimestamps.core.notary import BitcoinBlockHeaderAttestation
from opentimestamps.core.serialize import BytesDeserializationContext, DeserializationError
from opentimestamps.core.timestamp import DetachedTimestampFile

with atheris.instrument_imports(include=["verify"]):
    from verify.src.lines import MALFORMED, UnreadableError, parse_record, parse_start
    from verify.src.notes import Note
    from verify.src.replay import Replay
    from verify.src.stamps import Stamp


def a_proof_names_every_block_that_the_reference_client_finds(data: bytes) -> None:
    try:
        theirs = DetachedTimestampFile.deserialize(BytesDeserializationContext(data))
    except (DeserializationError, ValueError):
        return
    # The reference client also follows Keccak, which serves Ethereum.
    if "keccak256" in theirs.timestamp.str_tree():
        return
    with contextlib.suppress(ValueError):
        ours = Stamp(data)
        assert ours.digest == theirs.file_digest
        for message, attestation in theirs.timestamp.all_attestations():
            if isinstance(attestation, BitcoinBlockHeaderAttestation):
                assert (attestation.height, message) in ours.bitcoin


def a_note_has_one_spelling(data: bytes) -> None:
    with contextlib.suppress(ValueError):
        note = Note(data.decode())
        assert data.startswith(f"{note.origin}\n{note.size}\n".encode()) and data.startswith(note.text.encode())


def a_replay_fails_only_in_ways_that_the_verifier_reports(data: bytes) -> None:
    replay = Replay()
    with contextlib.suppress(UnreadableError, *MALFORMED):
        for line in data.split(b"\n"):
            replay.take(parse_record(line, parse_start(line)))


def check(data: bytes) -> None:
    a_proof_names_every_block_that_the_reference_client_finds(data)
    a_note_has_one_spelling(data)
    a_replay_fails_only_in_ways_that_the_verifier_reports(data)


if __name__ == "__main__":
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
