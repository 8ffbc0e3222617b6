"""The cache's files. Each is signed, since loading a pickle from elsewhere could run any code."""

import hashlib
import hmac
import os
import pickle
import secrets
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from platformdirs import user_state_path

from givenz.atomic import write_atomically
from givenz.versions import ANALYSIS_CODE, compute_code_version

CACHE = Path(".givenz")
# The cache holds the data. A cluster's jobs run as the same user, so they need no more than this.
OWNER_ONLY = 0o600
SECRET_VARIABLE = "GIVENZ_CACHE_SECRET"
SIGNATURE_BYTES = hashlib.sha256().digest_size


class CorruptCacheError(OSError):
    """A file is not what this user's givenz wrote under its name."""


@dataclass(frozen=True)
class CachedFile[Content]:
    """A file in the cache of a project's directory. `subject` only makes its name readable."""

    step: str
    key: str
    subject: str | None = None

    def __repr__(self) -> str:
        """Identify the file within the keys of later jobs."""
        return self.key

    @property
    def path(self) -> str:
        prefix = f"{self.subject}." if self.subject else ""
        return f"{CACHE.name}/{self.step}/{prefix}{self.key}.pickle"

    def save(self, content: Content, directory: Path) -> None:
        pickled = pickle.dumps(content, pickle.HIGHEST_PROTOCOL)
        # What a power failure damages fails its signature, and is computed again.
        write_atomically(
            {directory / self.path: pickled + self._sign(pickled)}, sync=False, mode=OWNER_ONLY
        )

    def load(self, directory: Path) -> Content:
        if (pickled := self._read_verified(directory)) is None:
            raise CorruptCacheError(
                f"{self.path} changed during the run, or was signed with another"
                f" {SECRET_VARIABLE}. Run again."
            )
        return cast(Content, pickle.loads(pickled))

    def verify(self, directory: Path) -> bool:
        """Return whether the file is valid. An invalid one is deleted, so that it is made again."""
        if self._read_verified(directory) is not None:
            return True
        (directory / self.path).unlink(missing_ok=True)
        return False

    def _read_verified(self, directory: Path) -> memoryview | None:
        file = directory / self.path
        if not (file.is_file() and os.access(file, os.R_OK)):
            return None
        content = memoryview(file.read_bytes())
        pickled, signature = content[:-SIGNATURE_BYTES], content[-SIGNATURE_BYTES:]
        return pickled if hmac.compare_digest(signature, self._sign(pickled)) else None

    def _sign(self, pickled: bytes | memoryview) -> bytes:
        """The signature covers the name, and the code whose classes the pickle holds."""
        header = f"{self.path} {compute_code_version(*ANALYSIS_CODE)}\n".encode()
        signature = hmac.new(os.fsencode(get_secret()), header, "sha256")
        signature.update(pickled)
        return signature.digest()


def get_secret() -> str:
    """Return the user's key, and put it in the environment, where a cluster's jobs find it."""
    if not os.environ.get(SECRET_VARIABLE):
        os.environ[SECRET_VARIABLE] = _load_secret(user_state_path("givenz") / "secret")
    return os.environ[SECRET_VARIABLE]


def _load_secret(file: Path) -> str:
    new_secret = secrets.token_hex(32)
    try:
        if not (file.exists() and file.stat().st_size):
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_atomically({file: new_secret.encode()}, mode=OWNER_ONLY)
        return file.read_text("ascii", "replace")
    except OSError as error:
        print(
            f"givenz: cannot keep a secret in {file} ({error.strerror}), so every run computes"
            f" everything. To reuse the cache, set {SECRET_VARIABLE} to a long random text.",
            file=sys.stderr,
        )
        return new_secret
