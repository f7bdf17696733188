"""Seeded random programs that vary the Python around a small kernel, to test the front end and the cache.

A kernel has a few *probes*. Each starts at a root, such as a global or `self`, follows a route of steps, and computes
one integer from the leaf at its end. `routes` and `leaves` list the parts, `program` writes the files and the scripts
that change them, `model` says what each launch may give, and `search` runs and compares.
"""
