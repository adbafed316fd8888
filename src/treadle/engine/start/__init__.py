"""One start of a run, until its first step: what an earlier start has done, and all that can be refused."""
