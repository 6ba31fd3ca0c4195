"""A company's own certificate authority, made with OpenSSL."""

import subprocess


class Pki:
    """A root, and an intermediate that issues for 127.0.0.1."""

    def __init__(self, folder):
        self.folder, self.root = folder, folder / "root.pem"
        folder.mkdir()
        authority = ["basicConstraints=critical,CA:true", "keyUsage=critical,keyCertSign"]
        self._make("root", None, 90, authority)
        self._make("middle", "root", 90, authority)

    def issue(self, name, days=30):
        """The chain and the key, as text. With negative `days` it has expired."""
        self._make(name, "middle", days, ["subjectAltName=IP:127.0.0.1", "extendedKeyUsage=serverAuth"])
        own, middle, key = ((self.folder / it).read_text() for it in (f"{name}.pem", "middle.pem", f"{name}.key"))
        return own + middle, key

    def _make(self, name, issuer, days, extensions):
        (self.folder / "extensions").write_text("\n".join(extensions))
        new_key = f"-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key"
        signer = f"-CA {issuer}.pem -CAkey {issuer}.key" if issuer else f"-key {name}.key"
        for arguments in (
            f"req -new {new_key} -subj /CN={name} -out request",
            f"x509 -req -in request {signer} -days {days} -extfile extensions -out {name}.pem",
        ):
            subprocess.run(["openssl", *arguments.split()], cwd=self.folder, check=True, capture_output=True)
