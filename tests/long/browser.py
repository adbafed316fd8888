"""Headless Chromium, on a file."""

import os
import shutil
import subprocess
import tempfile

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync --hide-scrollbars"""


def chromium(url, *flags, size=(1200, 900), dark=False):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        argv = [shutil.which("chromium"), *FLAGS.split(), f"--user-data-dir={profile}", *flags]
        argv += ["--no-sandbox"] * (os.geteuid() == 0)
        argv += [
            f"--window-size={size[0]},{size[1]}",
            f"--blink-settings=preferredColorScheme={int(not dark)}",
        ]
        return subprocess.run([*argv, url], check=True, capture_output=True, text=True, timeout=180).stdout
