"""`python -m givenz`."""

from givenz.cli import run_console

raise SystemExit(run_console())
