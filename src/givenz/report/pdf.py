"""HTML to PDF, in a process of its own: without fonts, WeasyPrint crashes its process."""

import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from datetime import datetime

from givenz.report import pdf_process

INSTALL = {
    "darwin": "brew install pango",
    "win32": "pacman -S mingw-w64-x86_64-pango  (in MSYS2)",
}.get(
    sys.platform,
    "sudo apt-get install libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0 fonts-dejavu-core",
)


class PdfUnavailableError(RuntimeError):
    """This machine lacks what a PDF needs."""


@dataclass(frozen=True)
class Pdf:
    """missing_characters: those that no font here covers, and that show as boxes."""

    content: bytes
    missing_characters: str


class PdfRenderer:
    """The process that makes one PDF. It can be started ahead, since it is slow to load."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> subprocess.Popen[bytes]:
        if self._process is None:
            command, pipe = (
                [sys.executable, "-P", pdf_process.__file__, str(os.getpid())],
                subprocess.PIPE,
            )
            self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe)
        return self._process

    def stop(self) -> None:
        if self._process is not None:
            with self._process as process:
                process.kill()
            self._process = None

    def render(self, html: bytes, date: datetime) -> Pdf:
        """The same HTML and date give the same bytes."""
        process = self.start()
        output, errors = process.communicate(b"%d\n%b" % (date.timestamp(), html))
        self.stop()
        if process.returncode in (pdf_process.NO_PANGO, -signal.SIGSEGV):
            raise PdfUnavailableError(
                f"a PDF needs the Pango library and a font. Install them with:\n  {INSTALL}"
            )
        if process.returncode:
            raise RuntimeError(f"WeasyPrint failed: {errors.decode(errors='replace')[-2000:]}")
        missing, _, content = output.partition(b"\n")
        return Pdf(content, missing.decode())
