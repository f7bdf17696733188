"""Seeded random kernels: `smooth` ones to check derivatives, and `typed` ones and `loops` to check values."""
