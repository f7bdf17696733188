"""Messages by severity.

Programs replace `warn` and its siblings to capture messages, so call them through the module: `_logging.warn(...)`.
"""

import sys
from collections.abc import Callable

TRACE = "trace"
DEBUG = "debug"
INFO = "info"
WARN = "warn"
ERROR = "error"
CRITICAL = "critical"

supported_log_levels = [TRACE, DEBUG, INFO, WARN, ERROR, CRITICAL]

_threshold = INFO


def severity(level: str) -> int:
    """The rank of a level, from 0 for `TRACE`."""
    if level not in supported_log_levels:
        raise ValueError(f"Unknown logging level {level!r}; choose from {', '.join(supported_log_levels)}")
    return supported_log_levels.index(level)


def set_logging_level(level: str) -> None:
    """Show only messages of `level` and above."""
    global _threshold
    severity(level)
    _threshold = level


def is_logging_effective(level: str) -> bool:
    """Whether messages of `level` are shown."""
    return severity(level) >= severity(_threshold)


def _get_logging(level: str) -> Callable[..., None]:
    """The default logger of a level. It fills in its message with `str.format` when given more arguments."""

    def log(message: str, *args: object, **kwargs: object) -> None:
        if is_logging_effective(level):
            text = message.format(*args, **kwargs) if args or kwargs else message
            print(f"[Quadrants {level}] {text}", file=sys.stderr)

    return log


trace = _get_logging(TRACE)
debug = _get_logging(DEBUG)
info = _get_logging(INFO)
warn = _get_logging(WARN)
error = _get_logging(ERROR)
critical = _get_logging(CRITICAL)
