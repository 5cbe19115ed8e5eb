"""Fuzz a server. Hypothesis is slow to import, so only `offer` is imported by a run that does not fuzz."""
