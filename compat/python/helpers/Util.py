"""Times, statistics, and names of system calls, with the interface of perf's Util module."""

from __future__ import annotations

# Scripts that import * from here use both of these.
import errno
import os  # noqa: F401
from typing import Any

NSECS_PER_SEC = 1_000_000_000

FUTEX_WAIT, FUTEX_WAKE = 0, 1
FUTEX_PRIVATE_FLAG, FUTEX_CLOCK_REALTIME = 1 << 7, 1 << 8
FUTEX_CMD_MASK = ~FUTEX_PRIVATE_FLAG & ~FUTEX_CLOCK_REALTIME


def avg(total: float, n: float) -> float:
    return total / n


def nsecs(secs: int, nsecs: int) -> int:
    return nsecs + NSECS_PER_SEC * secs


def nsecs_secs(nsecs: int) -> float:
    """As in perf, the fraction is kept."""
    return nsecs / NSECS_PER_SEC


def nsecs_nsecs(nsecs: int) -> int:
    return nsecs % NSECS_PER_SEC


def nsecs_str(nsecs: int) -> tuple[str]:
    """As in perf, the text is in a tuple, which the % operator unpacks."""
    seconds, rest = divmod(int(nsecs), NSECS_PER_SEC)
    return (f"{seconds:5}.{rest:09}",)


def add_stats(dict: dict[Any, tuple[float, float, float, int]], key: Any, value: float) -> None:
    """Keeps (least, greatest, average, count). As in perf, the newest value weighs one half."""
    least, greatest, average, count = dict.get(key, (value, value, value, 0))
    dict[key] = (min(least, value), max(greatest, value),
                 (average + value) / 2 if count else value, count + 1)


def clear_term() -> None:
    print("\033[H\033[2J")


try:
    import audit as _audit
except ImportError:
    _audit = None


def syscall_name(id: int) -> str:
    """The name on this machine's architecture. Without python3-audit it is the number."""
    try:
        name = _audit and _audit.audit_syscall_to_name(id, _audit.audit_detect_machine())
    except (OSError, OverflowError):
        name = None
    return str(name or id)


def strerror(nr: int) -> str:
    return errno.errorcode.get(abs(nr), f"Unknown {nr} errno")
