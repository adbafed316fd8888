from collections import Counter, defaultdict


def pytest_terminal_summary(terminalreporter):
    """Count the faults that met a live run, in the trials that passed."""
    counts = defaultdict(Counter)
    for report in terminalreporter.stats.get("passed", []):
        if found := dict(report.user_properties).get("faults"):
            counts[found[0]].update(found[1])
    for fault, met in counts.items():
        kinds = ", ".join(f"{count} {what}" for what, count in met.most_common())
        terminalreporter.write_line(f"{fault}: {met.total()} ({kinds})")
