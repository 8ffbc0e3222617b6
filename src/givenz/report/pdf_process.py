"""The program that `pdf.PdfRenderer` runs, with its process id as the argument.

It reads a line with the date, then the HTML. It writes a line with the characters that no font
covers, then the PDF.
"""

import gc
import logging
import os
import sys
import threading
import time

NO_PANGO = 69
POLL_SECONDS = 0.2


def exit_with_parent(parent_id: int) -> None:
    """End this process once its parent is gone, which a killed parent cannot arrange."""
    while os.getppid() == parent_id:
        time.sleep(POLL_SECONDS)
    os._exit(1)


def main() -> None:
    if os.name == "posix":  # On Windows, a launcher stands between the two processes.
        threading.Thread(target=exit_with_parent, args=[int(sys.argv[1])], daemon=True).start()
    gc.disable()  # This process lives too briefly to need it.
    try:
        import weasyprint
    except OSError:
        sys.exit(NO_PANGO)
    missing = set()

    def record_missing_glyph(record: logging.LogRecord) -> bool:
        if str(record.msg).startswith(".notdef glyph") and isinstance(record.args, tuple):
            missing.add(str(record.args[0]))
        return False

    logging.getLogger("weasyprint").addFilter(record_missing_glyph)
    os.environ["SOURCE_DATE_EPOCH"] = str(int(sys.stdin.buffer.readline()))
    only_embedded = weasyprint.URLFetcher(allowed_protocols=["data"])
    html = weasyprint.HTML(string=sys.stdin.buffer.read().decode(), url_fetcher=only_embedded)
    pdf = html.write_pdf()
    sys.stdout.buffer.write("".join(sorted(missing - {"\n"})).encode() + b"\n" + pdf)
    sys.stdout.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
