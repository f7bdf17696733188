"""Seeded random kernels: `smooth` ones to check derivatives, and `typed` ones to check values against `model`."""
