"""The file that the traceback of a bug goes to."""

import os
import sys
import traceback
from pathlib import Path

from treadle import __version__
from treadle.journal.home import make_home
from treadle.process.secrets import Secrets


def write_crash_report(secrets: Secrets | None = None) -> Path:
    """Of the exception that is being handled."""
    report = f"treadle {__version__}, Python {sys.version}\n{sys.argv}\n{traceback.format_exc()}"
    path = make_home() / f"crash-{os.urandom(4).hex()}.txt"
    path.write_text((secrets or Secrets(os.environ)).mask(report), errors="backslashreplace")
    return path
