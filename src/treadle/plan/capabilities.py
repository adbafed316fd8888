"""The tools that treadle stands in for, and what it can do in Prompt Runner's words."""

TOOLS = ("promptgrinder", "prompt_runner", "gremlins")
#: Prompt Runner's releases whose files treadle runs.
RELEASES = ((0, 12, 1), (0, 13, 0))
CAPABILITIES = [
    "cli.strict_options",
    *(f"selector.{name}" for name in ("explicit_many", "remaining", "lower_bound", "upper_bound")),
    *(f"verifier.{name}" for name in ("argv", "typed_faults", "read_only")),
    "events.append_only",
    "sessions.owner_scoped",
    "containment.systemd_user",
    *(
        f"workspace.{name}"
        for name in ("independent_clone", "operator_owned_artifact", "legacy_state_import")
    ),
    "agent_control.linear",
    "completion.agent_owned",
]
