"""Naming a full disk. Git often says only that it could not write, or has no room to say even that."""

import shutil
import tempfile
from pathlib import Path

from treadle.journal.home import home
from treadle.plan.model import Plan

FULL = 1 << 20


def with_lack_of_room(text: str, plan: Plan) -> str:
    places = [p for p in (*plan.repos.values(), home(), Path(tempfile.tempdir or "/")) if p.exists()]
    disks = {place.stat().st_dev: str(place) for place in places if shutil.disk_usage(place).free < FULL}
    return f"{text.rstrip(': ')} (the disk is full at {' and '.join(disks.values())})" if disks else text
