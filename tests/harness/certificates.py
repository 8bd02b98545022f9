"""A throwaway certificate authority and a certificate for localhost, made by `openssl`."""

import ssl
import subprocess
from pathlib import Path
from typing import NamedTuple


class Certificates(NamedTuple):
    authority: Path
    certificate: Path
    key: Path

    def client_context(self) -> ssl.SSLContext:
        return ssl.create_default_context(cafile=self.authority)


def make_certificates(directory: Path) -> Certificates:
    def issue(name: str, *options: str) -> None:
        command = ["openssl", "req", "-x509", "-nodes", "-days", "2", "-subj", f"/CN={name}"]
        command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
        command += ["-keyout", f"{name}.key", "-out", f"{name}.pem", *options]
        subprocess.run(command, cwd=directory, check=True, capture_output=True)

    issue("authority", "-addext", "keyUsage=critical,keyCertSign")
    issue(
        "localhost",
        *("-CA", "authority.pem", "-CAkey", "authority.key"),
        *("-addext", "basicConstraints=critical,CA:FALSE"),
        *("-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1"),
    )
    return Certificates(
        directory / "authority.pem", directory / "localhost.pem", directory / "localhost.key"
    )
