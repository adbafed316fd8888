"""The Python API. Its names are exported by the `treadle` package."""

import os

StrPath = str | os.PathLike[str]
