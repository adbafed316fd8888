"""Walks a Plan: attempt, snapshot, judge, decide, land."""
