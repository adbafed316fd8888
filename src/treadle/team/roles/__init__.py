"""Roles that fit a repository: discovering them, and improving them on an agent's advice."""

FOLDER = ".promptgrinder"
PROJECT = f"{FOLDER}/project.yaml"


def role_file(role: str) -> str:
    return f"{FOLDER}/roles/{role}.yaml"
