"""A real OpenID provider on loopback: `oidc-provider-mock`, with the check of PKCE that it lacks."""

import base64
import contextlib
import hashlib
import os
import threading
from unittest import mock
from urllib.parse import parse_qsl, urlsplit

import flask
import httpx
import oidc_provider_mock
from werkzeug.serving import make_server

from harness.process import reserve_ports


def query_of(url):
    return dict(parse_qsl(urlsplit(url).query))


class Provider(contextlib.ExitStack):
    """Takes any client id and secret. Its page signs in whoever is typed into `input[name=sub]`."""

    def __init__(self):
        super().__init__()
        self.enter_context(mock.patch.dict(os.environ, AUTHLIB_INSECURE_TRANSPORT="1"))
        self._challenges, self._http = {}, self.enter_context(httpx.Client(trust_env=False, timeout=30))
        app = oidc_provider_mock.app(require_nonce=True)
        # Its debugger would run code for a browser.
        app.wsgi_app, app.debug = app.wsgi_app.app, False
        app.before_request(self._check_verifier)
        app.after_request(self._finish)
        port = self.enter_context(reserve_ports())
        server = make_server("127.0.0.1", port, app, threaded=True)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        self.callback(server.server_close)
        self.callback(server.shutdown)
        self.url = f"http://127.0.0.1:{port}"

    def person(self, subject, **claims):
        self._http.put(f"{self.url}/users/{subject}", json=claims).raise_for_status()

    def authorize(self, url, subject=None):
        """Does what a person does on the provider's page, and returns where the browser is sent. `None` denies."""
        form = {"sub": subject} if subject else {"action": "deny"}
        return self._http.post(url, data=form).headers["location"]

    def _check_verifier(self):
        if flask.request.path == "/oauth2/token":
            digest = hashlib.sha256(flask.request.form.get("code_verifier", "").encode()).digest()
            challenge = base64.urlsafe_b64encode(digest).rstrip(b"=").decode()
            if self._challenges.get(flask.request.form.get("code")) != ("S256", challenge):
                return {"error": "invalid_grant"}, 400
        return None

    def _finish(self, response):
        if code := query_of(response.location or "").get("code"):
            asked = flask.request.args
            self._challenges[code] = (asked.get("code_challenge_method"), asked.get("code_challenge"))
        # Its pages name a style sheet on the internet.
        response.headers["Content-Security-Policy"] = "default-src 'none'; style-src 'unsafe-inline'"
        return response
