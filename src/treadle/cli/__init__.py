"""The command line: parse, call the API, print, return an exit code."""
