"""Prints what the helper modules answer. Run it with their folder on the path."""

import contextlib
import io
import struct

import Core
import EventClass

with contextlib.redirect_stdout(io.StringIO()):  # perf's may recommend a package
    import Util

for delimiter in "|", "":
    Core.define_flag_field("event", "flags", delimiter)
    for mask, name in (6, "BC"), (0, "NONE"), (1, "A"), (2, "B"), (12, "CD"):
        Core.define_flag_value("event", "flags", mask, name)
        Core.define_symbolic_value("event", "kind", mask, name)
    for value in range(70):
        print(Core.flag_str("event", "flags", value), Core.symbol_str("event", "kind", value),
              Core.flag_str("other", "flags", value), Core.trace_flag_str(value),
              Core.taskState(value), Util.strerror(-3 * value), sep=",")

headers = Core.EventHeaders(1, 2, 3000, 4, "comm", [])
print(sorted(vars(headers).items()), headers.ts(), headers.ts_format())
tree = Core.autodict()
tree[1][2][3] = 4
print(dict(tree[1][2]), Core.trace_flags)

statistics: dict[str, object] = {}
for value in 5, 1, 9, 4:
    Util.add_stats(statistics, "key", value)
    time = Util.nsecs(value, 1234)
    print(statistics, Util.avg(value, 2), Util.nsecs_secs(time), Util.nsecs_nsecs(time),
          Util.nsecs_str(time), Util.syscall_name(value))
print(sorted(item for item in vars(Util).items() if item[0].startswith(("FUTEX", "NSECS"))))
Util.clear_term()

for words in 0, 18, 22, 23:
    event = EventClass.create_event("name", "comm", "dso", "symbol",
                                    struct.pack(f"{words}Q", *range(words)))
    event.show()
    print(type(event).__name__, sorted(vars(event).items()))
print(EventClass.PerfEvent.event_num, EventClass.PebsEvent.pebs_num,
      EventClass.PebsNHM.pebs_nhm_num, EventClass.EVTYPE_IBS)
