"""Prints the rows of the database export."""

import sys
from functools import partial

# PYTHONUNBUFFERED would cost a system call for each column.
sys.stdout = open(sys.stdout.fileno(), "w", closefd=False)
perf_db_export_mode = perf_db_export_calls = perf_db_export_callchains = True

for table in ("evsel", "machine", "thread", "comm", "comm_thread", "dso", "symbol", "branch_type",
              "sample", "call_path", "call_return", "context_switch"):
    globals()[f"{table}_table"] = partial(print, table)
synth_data = partial(print, "synth")
