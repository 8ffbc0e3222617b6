"""The report's figures. This loads Matplotlib, which reads the user's settings as it loads."""

import os
from importlib import import_module

from givenz import environment
from givenz.errors import InputError

try:
    with (
        environment.set_variable("MPLBACKEND", None),
        environment.set_variable("MATPLOTLIBRC", os.devnull),
    ):
        import_module("matplotlib")
except UnicodeDecodeError:
    # No setting keeps Matplotlib from reading this one.
    raise InputError("the file matplotlibrc beside the config must be saved as UTF-8.") from None
