"""Prints what each callback gets. An argument N leaves only every N-th sample of an event."""

import sys
from collections import Counter
from typing import Any

import perf_trace_context as context

READ_FORMAT, FORMAT_LOST = 32, 16
SAMPLE_TYPE = slice(24, 32)
REGISTERS = {"uregs": 1 << 12, "iregs": 1 << 18}
STEP = int(sys.argv[1]) if sys.argv[1:] else 1
seen: Counter[str] = Counter()


def defined_part(event: dict[str, Any]) -> dict[str, Any]:
    """perf leaves the rest uninitialised. Of the attribute, the type and config are kept."""
    if not event["attr"][READ_FORMAT] & FORMAT_LOST:
        event["sample"]["values"] = [(each[0], each[1]) for each in event["sample"]["values"]]
    if event["ev_name"] in ("iflag", "evt"):
        event["raw_buf"] = event["raw_buf"][:4]
    # Some releases of 6.12 have these two for an event without registers.
    for key in ("iregs", "uregs"):
        if not int.from_bytes(event["attr"][SAMPLE_TYPE], "little") & REGISTERS[key]:
            event.pop(key, None)
    event["attr"] = len(event["attr"]), event["attr"][:4], event["attr"][8:16]
    return event


def process_event(event: dict[str, Any]) -> None:
    if not seen[event["ev_name"]] % STEP:
        print(defined_part(event), context.perf_sample_insn(context.perf_script_context))
    seen[event["ev_name"]] += 1


def trace_unhandled(name: str, handle: object, fields: dict[str, Any],
                    event: dict[str, Any]) -> None:
    print(name, fields, defined_part(event), context.common_pc(handle),
          context.common_flags(handle), context.common_lock_depth(handle))


def printer(name: str) -> Any:
    return lambda *arguments: print(name, arguments)


for callback in "trace_begin", "trace_end", "auxtrace_error", "context_switch", "throttle", \
        "unthrottle":
    globals()[callback] = printer(callback)
