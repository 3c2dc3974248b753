"""A site's folder of CURVE keys and HTTP tokens."""

import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import quote, unquote

import zmq
from zmq.utils import z85

from edge.errors import RadarEdgeError
from edge.files import write_file

Role = Literal["sensors", "readers"]
TokenKind = Literal["operator", "read-only"]

_KEY_CHARACTERS = 40
_MIN_TOKEN_CHARACTERS = 20


@dataclass(frozen=True)
class KeyFolder:
    """Keys are Z85 text, in NAME.key (public) and NAME.secret. The name is percent-encoded."""

    path: Path

    def create(self) -> list[Path]:
        """Make whatever the server lacks, and return the new files."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        if (self.path / "server.key").exists() and not (self.path / "server.secret").exists():
            raise RadarEdgeError(
                f"{self.path} has server.key but no server.secret. Run this on the server. If the secret is "
                "lost, delete server.key, run this again, and give every client the new server.key."
            )
        made = _create_pair(self.path, "server")
        for kind in ("operator", "read-only"):
            if not (path := self.path / f"{kind}.token").exists():
                write_file(path, f"{secrets.token_urlsafe(32)}\n".encode())
                made.append(path)
        return made

    def add(self, role: Role, name: str) -> list[Path]:
        return _create_pair(self.path / role, quote(name, safe=""))

    def revoke(self, name: str) -> None:
        files = [
            self._file(role, name, kind) for role in ("sensors", "readers") for kind in ("key", "secret")
        ]
        if not any(file.exists() for file in files):
            raise RadarEdgeError(f"{self.path} has no key for {name!r}. Check the name.")
        for file in files:
            file.unlink(missing_ok=True)

    def server_public(self) -> bytes:
        return _read_key(self.path / "server.key")

    def server_secret(self) -> bytes:
        return _read_key(self.path / "server.secret")

    def client_secret(self, role: Role, name: str) -> bytes:
        return _read_key(self._file(role, name, "secret"))

    def owners(self, role: Role) -> dict[str, str]:
        """Names by public key."""
        files = sorted((self.path / role).glob("*.key"))
        return {file.read_text("ascii", "replace").strip(): unquote(file.stem) for file in files}

    def token(self, kind: TokenKind) -> str:
        path = self.path / f"{kind}.token"
        if len(token := _read(path)) < _MIN_TOKEN_CHARACTERS:
            raise RadarEdgeError(f"{path} is too short for a token. Delete it and run `radaredge keys`.")
        return token

    def _file(self, role: Role, name: str, kind: str) -> Path:
        return self.path / role / f"{quote(name, safe='')}.{kind}"


def _create_pair(folder: Path, stem: str) -> list[Path]:
    public_path, secret_path = folder / f"{stem}.key", folder / f"{stem}.secret"
    if public_path.exists():
        return []
    public, secret = zmq.curve_keypair()
    write_file(secret_path, secret + b"\n")
    write_file(public_path, public + b"\n")
    return [public_path, secret_path]


def _read(path: Path) -> str:
    if not path.is_file():
        raise RadarEdgeError(f"{path} is missing. Make it with `radaredge keys`, or copy it from the server.")
    return path.read_text("utf-8-sig", "replace").strip()


def _read_key(path: Path) -> bytes:
    key = _read(path).encode()
    if len(key) != _KEY_CHARACTERS or not set(key) <= set(z85.Z85CHARS):
        raise RadarEdgeError(f"{path} is not a key. Copy it from the server again.")
    return key
