"""One step, from its prompt to its commit. `cycle.py` is the loop that calls the rest."""
