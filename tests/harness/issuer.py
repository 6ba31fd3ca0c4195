"""An issuer on loopback that a test scripts: its keys, its answers and its outages. PyJWT makes its JWTs."""

import collections
import contextlib
import http.server
import json
import ssl
import threading
import time

import jwt
from cryptography.hazmat.primitives.asymmetric import ec

from harness.process import reserve_ports

DISCOVERY = "/.well-known/openid-configuration"


class Issuer(contextlib.ExitStack):
    """`answers` replaces the status, headers and body at a path. `tls` is a certificate's file and its key's."""

    def __init__(self, tls=None):
        super().__init__()
        self.keys, self.discovery, self.answers, self.asked = {}, {}, {}, collections.Counter()
        self.awake = threading.Event()
        self.awake.set()
        self.add_key("first")
        issuer = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def answer(self):
                self.rfile.read(int(self.headers.get("Content-Length", 0)))
                issuer.asked[self.path] += 1
                issuer.awake.wait()
                status, headers, body = issuer.answers.get(self.path) or (200, {}, issuer._published(self.path))
                body = json.dumps(body).encode()
                with contextlib.suppress(OSError):
                    self.send_response(status)
                    for header in {"Content-Length": len(body), **headers}.items():
                        self.send_header(*header)
                    self.end_headers()
                    self.wfile.write(body)

            do_GET = do_POST = answer

        port = self.enter_context(reserve_ports())
        server = self.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", port), Handler))
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        self.callback(server.shutdown)
        self.callback(self.awake.set)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{port}"

    def add_key(self, name, algorithm="ES256", key=None):
        self.keys[name] = (algorithm, key or ec.generate_private_key(ec.SECP256R1()))

    def claims(self, subject, **claims):
        now = int(time.time())
        return {"iss": self.url, "aud": ["mitr"], "sub": subject, "iat": now, "exp": now + 3600, **claims}

    def jwt(self, subject, key="first", **claims):
        algorithm, private = self.keys[key]
        return jwt.encode(self.claims(subject, **claims), private, algorithm, {"kid": key})

    def _published(self, path):
        if path == DISCOVERY:
            paths = {"jwks_uri": "keys", "authorization_endpoint": "authorize", "token_endpoint": "token"}
            return {"issuer": self.url, **{name: f"{self.url}/{to}" for name, to in paths.items()}, **self.discovery}
        return {
            "keys": [
                {**jwt.get_algorithm_by_name(alg).to_jwk(key.public_key(), as_dict=True), "kid": name, "alg": alg}
                for name, (alg, key) in list(self.keys.items())
            ]
        }
