"""Judging a step's work: its checks, its scope and its report."""
