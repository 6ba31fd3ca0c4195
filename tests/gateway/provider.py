"""Glewlwyd, a real OAuth provider, on loopback."""

import contextlib
import os
import shutil
import sqlite3
import subprocess
from pathlib import Path

import httpx
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from harness import reserve_ports, wait_for

SCOPE = "tools"


class Glewlwyd(contextlib.ExitStack):
    """Any client may register. Its tokens are JWTs for `resource`."""

    def __init__(self, folder, resource):
        super().__init__()
        program = shutil.which("glewlwyd") or pytest.skip("glewlwyd is not on the PATH; run scripts/need test")
        unpacked = Path(program).parents[1] / "glewlwyd"
        root, port = unpacked if unpacked.is_dir() else Path("/"), self.enter_context(reserve_ports())
        self.origin, self.url = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{port}/api/oidc"
        with contextlib.closing(sqlite3.connect(folder / "provider.db")) as database:
            script = (root / "usr/share/dbconfig-common/data/glewlwyd/install/sqlite3").read_text()
            database.executescript(f"PRAGMA synchronous = OFF; {script}")
        modules = {"user": "user", "client": "client", "user_auth_scheme": "scheme", "plugin": "plugin"}
        (folder / "provider.conf").write_text(f"""
            port={port}; bind_address="127.0.0.1"; external_url="{self.origin}"; api_prefix="api"
            login_url="login.html"; log_mode="console"; log_level="ERROR"; cookie_secure=0; hash_algorithm="SHA512"
            database={{type="sqlite3"; path="{folder}/provider.db"}}
            {"; ".join(f'{key}_module_path="{root}/usr/lib/glewlwyd/{name}"' for key, name in modules.items())}
        """)
        process = subprocess.Popen([program, "-c", folder / "provider.conf"], env={"PATH": os.defpath})
        self.callback(self.enter_context(process).kill)
        wait_for(self._is_up)
        self._set_up(resource)

    def _is_up(self):
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(f"{self.origin}/config", trust_env=False)

    def _signed_in(self, name, password):
        browser = self.enter_context(httpx.Client(base_url=f"{self.origin}/api", trust_env=False, timeout=30))
        browser.post("/auth/", json={"username": name, "password": password}).raise_for_status()
        return browser

    def _set_up(self, resource):
        key, pem = ec.generate_private_key(ec.SECP256R1()), serialization.Encoding.PEM
        parameters = {
            "iss": self.url,
            "jwt-type": "ecdsa",
            "jwt-key-size": "256",
            "key": key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()).decode(),
            "cert": key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo).decode(),
            "subject-type": "public",
            "resource-scope": {SCOPE: [resource]},
            "register-client-credentials-scope": [SCOPE],
            **dict.fromkeys(["access-token-duration", "refresh-token-duration", "code-duration"], 600),
            **dict.fromkeys(["auth-type-code-enabled", "auth-type-refresh-enabled", "allow-non-oidc"], True),
            **dict.fromkeys(["pkce-allowed", "pkce-required", "resource-allowed", "register-client-allowed"], True),
            "jwks-show": True,
        }
        # A new database has this administrator.
        admin = self._signed_in("admin", "password")
        for path, body in [
            ("/scope/", {"name": SCOPE, "password_required": True}),
            ("/user/", {"username": "dana", "password": "dana's", "scope": [SCOPE, "openid", "g_profile"]}),
            ("/mod/plugin/", {"module": "oidc", "name": "oidc", "parameters": parameters}),
        ]:
            answer = admin.post(path, json=body)
            assert answer.is_success, answer.text

    def sign_in(self, url):
        """Does what Dana does on the provider's pages, and follows them back to the client."""
        browser = self._signed_in("dana", "dana's")
        while not url.startswith(self.origin):
            url = browser.get(url).headers["location"]
        asked = httpx.URL(url).params
        browser.put(f"/auth/grant/{asked['client_id']}", json={"scope": asked["scope"]}).raise_for_status()
        browser.get(browser.get(f"{url}&g_continue").headers["location"]).raise_for_status()
        return asked
