"""Prompt Runner's packets: a manifest, its profile, and a folder of prompts."""
