"""Attributes that are computed on first use, on any thread."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from functools import cached_property
else:

    class cached_property(functools.cached_property):
        """Threads that race all get the value of the first to finish, and no lock is held that a fork could inherit.

        The standard one takes a lock before Python 3.12, and from then on gives each of the threads its own value.
        """

        def __get__(self, instance: Any, owner: type | None = None) -> Any:
            return self if instance is None else vars(instance).setdefault(self.attrname, self.func(instance))


__all__ = ["cached_property"]
