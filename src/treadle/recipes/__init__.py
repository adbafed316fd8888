"""The commands that the bundled recipes run, so that they need no `jq`."""
