"""Files in, Plan out. Nothing outside this package knows a format."""
