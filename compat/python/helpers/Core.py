"""Names for the flags and constants of tracepoints, with the interface of perf's Core module."""

from __future__ import annotations

from collections import defaultdict
from typing import Any


def autodict() -> defaultdict[Any, Any]:
    """A dictionary whose missing entries spring up as further such dictionaries."""
    return defaultdict(autodict)


# By event and then by field: "values" maps numbers to names, and "delim" separates flags.
flag_fields = autodict()
symbolic_fields = autodict()

trace_flags = {0: "NONE", 1: "IRQS_OFF", 2: "IRQS_NOSUPPORT", 4: "NEED_RESCHED", 8: "HARDIRQ",
               16: "SOFTIRQ"}


# The host calls these four before an event's first sample, if the script has imported them.

def define_flag_field(event_name: str, field_name: str, delim: str) -> None:
    flag_fields[event_name][field_name]["delim"] = delim


def define_flag_value(event_name: str, field_name: str, value: int, field_str: str) -> None:
    flag_fields[event_name][field_name]["values"][value] = field_str


def define_symbolic_field(event_name: str, field_name: str) -> None:
    """Such a field has nothing but its values."""


def define_symbolic_value(event_name: str, field_name: str, value: int, field_str: str) -> None:
    symbolic_fields[event_name][field_name]["values"][value] = field_str


def _names_in(value: int, names: dict[int, str]) -> list[str]:
    """Each bit counts for one name only: that of the lowest mask that is wholly set."""
    found = []
    for mask in sorted(names):
        if not mask and not value:
            return [names[mask]]
        if mask and value & mask == mask:
            found.append(names[mask])
            value ^= mask
    return found


def flag_str(event_name: str, field_name: str, value: int) -> str:
    field = flag_fields[event_name][field_name]
    separator = f" {field['delim']} " if field.get("delim") else ""
    return separator.join(_names_in(value, field.get("values", {})))


def symbol_str(event_name: str, field_name: str, value: int) -> str:
    return str(symbolic_fields[event_name][field_name].get("values", {}).get(value, ""))


def trace_flag_str(value: int) -> str:
    """Spells out what common_flags() returns."""
    return " | ".join(_names_in(value, trace_flags))


def taskState(state: int) -> str:
    return {0: "R", 1: "S", 2: "D", 64: "DEAD"}.get(state, "Unknown")


class EventHeaders:
    """The arguments that all tracepoint handlers have in common."""

    def __init__(self, common_cpu: int, common_secs: int, common_nsecs: int, common_pid: int,
                 common_comm: str, common_callchain: list[dict[str, Any]]) -> None:
        self.cpu, self.pid, self.comm = common_cpu, common_pid, common_comm
        self.secs, self.nsecs = common_secs, common_nsecs
        self.callchain = common_callchain

    def ts(self) -> int:
        return self.secs * 1_000_000_000 + self.nsecs

    def ts_format(self) -> str:
        """As in perf, the microseconds have no leading zeroes."""
        return f"{self.secs}.{self.nsecs // 1000}"
