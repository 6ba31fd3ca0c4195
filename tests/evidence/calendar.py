"""An OpenTimestamps calendar on loopback, built on the reference library, with a chain of made-up blocks."""

import json
import os
import struct
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentimestamps.core.notary import BitcoinBlockHeaderAttestation, PendingAttestation
from opentimestamps.core.op import OpAppend, OpPrepend, OpSHA256
from opentimestamps.core.serialize import BytesSerializationContext
from opentimestamps.core.timestamp import DetachedTimestampFile, Timestamp, make_merkle_tree

FAULTS = ["down", "slow", "redirect", "rubbish", "too_much", "another_digest"]


def serialize(proof):
    context = BytesSerializationContext()
    proof.serialize(context)
    return context.getbytes()


class Calendar(ThreadingHTTPServer):
    """`fault` is None or one of FAULTS. `promises` is the address that its pending proofs name."""

    def __init__(self, fault=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = self.promises = f"http://127.0.0.1:{self.server_port}"
        self.fault, self.requests, self.commitments = fault, [], {}
        self.mended = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def mend(self):
        self.fault = None
        self.mended.set()

    def close(self):
        self.mend()
        self.shutdown()
        self.server_close()

    def submit(self, digest):
        proof = Timestamp(digest)
        tip = proof.ops.add(OpAppend(os.urandom(16))).ops.add(OpSHA256()).ops.add(OpPrepend(os.urandom(4)))
        tip.attestations.add(PendingAttestation(self.promises))
        self.commitments[tip.msg] = None
        return serialize(proof)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        digest = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        valid = self.path == "/digest" and 0 < len(digest) <= 64
        self.answer(lambda: (200, self.server.submit(digest)) if valid else (400, b""))

    def do_GET(self):
        known = {f"/timestamp/{message.hex()}": proof for message, proof in list(self.server.commitments.items())}
        self.answer(lambda: (200, known[self.path]) if known.get(self.path) else (404, b"Pending"))

    def answer(self, honest):
        fault = self.server.fault
        self.server.requests.append((self.command, self.path))
        if fault == "slow":
            self.server.mended.wait()
        if fault in ("down", "slow"):
            return
        status, body = honest() if fault is None else (307 if fault == "redirect" else 200, wrong_reply(fault))
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def wrong_reply(fault):
    proof = Timestamp(os.urandom(32))
    for _ in range(3 if fault == "too_much" else 1):
        branch = proof.ops.add(OpAppend(os.urandom(4000))).ops.add(OpSHA256())
        branch.attestations.add(BitcoinBlockHeaderAttestation(1))
        branch.attestations.add(PendingAttestation("http://127.0.0.1:1"))
    if fault == "another_digest":
        return serialize(DetachedTimestampFile(OpSHA256(), proof))
    return serialize(proof) if fault == "too_much" else b"<html>Welcome!</html>"


def mine(calendars, height, headers_file):
    """Puts all that the calendars hold into one block, and writes its header as `--headers` takes it."""
    leaves = [(calendar, Timestamp(message)) for calendar in calendars for message in list(calendar.commitments)]
    tip = make_merkle_tree([leaf.ops.add(OpSHA256()) for _, leaf in leaves])
    tip.attestations.add(BitcoinBlockHeaderAttestation(height))
    for calendar, leaf in leaves:
        calendar.commitments[leaf.msg] = serialize(leaf)
    header = struct.pack("<I32s32sIII", 2, bytes(32), tip.msg, int(time.time()) + 7200, 0, 0)
    headers_file.write_text(json.dumps([{"height": height, "header_hex": header.hex()}]))
    return headers_file
