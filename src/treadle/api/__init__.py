"""The Python API. Its names are exported by the `treadle` package."""
