"""A real S3 server on loopback, with a relay in front of it that can fail."""

import base64
import contextlib
import hashlib
import http.client
import http.server
import shutil
import subprocess
import threading
import xml.etree.ElementTree as ET

import pytest

from harness.process import environment, reserve_ports, wait_for

KEY, SECRET = "key-of-the-archive", "secret-of-the-archive"
LOCK = (
    "<ObjectLockConfiguration><ObjectLockEnabled>Enabled</ObjectLockEnabled>"
    "<Rule><DefaultRetention><Mode>COMPLIANCE</Mode><Days>1</Days></DefaultRetention></Rule></ObjectLockConfiguration>"
)
FULL = f"<Error><Code>XMinioStorageFull</Code><AWSAccessKeyId>{KEY}</AWSAccessKeyId></Error>".encode()


class S3(contextlib.ExitStack):
    """MinIO, with the bucket `journal` under object lock.

    `fault` is None, "down", "slow", "full" or "other bytes". `after` is called once the server has done a request.
    """

    def __init__(self, folder):
        super().__init__()
        if not shutil.which("minio"):
            pytest.skip("minio is not installed")
        self.port, self.fault, self.after = self.enter_context(reserve_ports()), None, lambda method, path: None
        env = environment(MINIO_ROOT_USER=KEY, MINIO_ROOT_PASSWORD=SECRET, MINIO_UPDATE="off", MINIO_BROWSER="off")
        command = ["minio", "server", "--quiet", "--config-dir", folder / "config", folder / "data"]
        server = subprocess.Popen([*command, "--address", f"127.0.0.1:{self.port}"], env=env, stdout=subprocess.DEVNULL)
        self.callback(lambda: (server.kill(), server.wait()))
        made = ["-XPUT", "-H", "x-amz-bucket-object-lock-enabled: true"]
        wait_for(lambda: self.curl("", *made).returncode == 0, 120, "MinIO")
        md5 = base64.b64encode(hashlib.md5(LOCK.encode()).digest()).decode()
        self.curl("?object-lock=", "-XPUT", "-H", f"Content-MD5: {md5}", "--data-binary", LOCK).check_returncode()
        relay = self.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", self.port + 1), self.handler()))
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        self.callback(relay.shutdown)

    def env(self, relayed=True):
        endpoint = f"http://127.0.0.1:{self.port + relayed}"
        keys = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}
        return keys | {"AWS_ENDPOINT": endpoint, "AWS_ALLOW_HTTP": "true", "AWS_REGION": "us-east-1"}

    def curl(self, path, *options):
        signed = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", f"{KEY}:{SECRET}"]
        signed += ["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
        url = f"http://127.0.0.1:{self.port}/journal{path}"
        return subprocess.run(["curl", "-fsS", "--noproxy", "*", *signed, *options, url], capture_output=True)

    def versions(self):
        """Each object's key and version."""
        listed = ET.fromstring(self.curl("?versions=").stdout).iterfind("{*}Version")
        return [(version.findtext("{*}Key"), version.findtext("{*}VersionId")) for version in listed]

    def download(self, folder):
        folder.mkdir()
        for key, _ in self.versions():
            self.curl(f"/{key}", "-o", folder / key.rpartition("/")[2]).check_returncode()
        return folder

    def handler(self):
        s3 = self

        class Relay(http.server.BaseHTTPRequestHandler):
            def relay(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                wait_for(lambda: s3.fault != "slow", 600)
                if s3.fault == "down":
                    return
                if s3.fault == "full" and self.command == "PUT":
                    status, headers, data = 507, [("Content-Length", len(FULL))], FULL
                else:
                    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", s3.port)) as server:
                        server.request(self.command, self.path, body, dict(self.headers))
                        answer = server.getresponse()
                        status, headers, data = answer.status, answer.getheaders(), answer.read()
                    s3.after(self.command, self.path)
                with contextlib.suppress(ConnectionError):
                    self.send_response_only(status)
                    for name, value in headers:
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(data[::-1] if s3.fault == "other bytes" else data)

            do_GET = do_PUT = do_POST = do_DELETE = relay  # noqa: N815

        return Relay
