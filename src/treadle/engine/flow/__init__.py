"""Sequences, loops and parallel groups, and the artifacts that their steps pass on."""
