"""Counts samples by symbol. An argument says how many symbols to show."""

import sys
from collections import Counter
from typing import Any

import perf_trace_context as context

counts: dict[str, int] = {}


def trace_begin() -> None:
    context.perf_set_itrace_options(context.perf_script_context, "be")


def process_event(event: dict[str, Any]) -> None:
    symbol = event.get("symbol", "[unknown]")
    counts[symbol] = counts.get(symbol, 0) + 1


def trace_end() -> None:
    print(sum(counts.values()), "samples")
    for symbol, count in Counter(counts).most_common(int(sys.argv[1]) if sys.argv[1:] else 10):
        print(f"{count:10} {symbol}")
