"""Samples as objects, with the interface of perf's EventClass module."""

from __future__ import annotations

import struct

EVTYPE_GENERIC, EVTYPE_PEBS, EVTYPE_PEBS_LL, EVTYPE_IBS = range(4)

# A PEBS record has the flags, the ip and 16 registers. Nehalem added four words about a load.
_PEBS_SIZE = 18 * 8
_LOAD_SIZE = 4 * 8


class PerfEvent:
    """Any sample. Each class counts its instances, those of its subclasses included."""

    event_num = 0

    def __init__(self, name: str, comm: str, dso: str, symbol: str, raw_buf: bytes,
                 ev_type: int = EVTYPE_GENERIC) -> None:
        PerfEvent.event_num += 1
        self.name, self.comm, self.dso, self.symbol = name, comm, dso, symbol
        self.raw_buf, self.ev_type = raw_buf, ev_type

    def show(self) -> None:
        print(f"PMU event: name={self.name!s:>12}, symbol={self.symbol!s:>24}, "
              f"comm={self.comm!s:>8}, dso={self.dso!s:>12}")


class PebsEvent(PerfEvent):
    """A sample whose raw data is a PEBS record."""

    pebs_num = 0

    def __init__(self, name: str, comm: str, dso: str, symbol: str, raw_buf: bytes,
                 ev_type: int = EVTYPE_PEBS) -> None:
        (self.flags, self.ip, self.ax, self.bx, self.cx, self.dx, self.si, self.di, self.bp,
         self.sp) = struct.unpack_from("10Q", raw_buf)
        super().__init__(name, comm, dso, symbol, raw_buf, ev_type)
        PebsEvent.pebs_num += 1


class PebsNHM(PebsEvent):
    """One with the counters' status, and a load's address, data source and latency."""

    pebs_nhm_num = 0

    def __init__(self, name: str, comm: str, dso: str, symbol: str, raw_buf: bytes,
                 ev_type: int = EVTYPE_PEBS_LL) -> None:
        self.status, self.dla, self.dse, self.lat = struct.unpack_from("4Q", raw_buf, _PEBS_SIZE)
        super().__init__(name, comm, dso, symbol, raw_buf, ev_type)
        PebsNHM.pebs_nhm_num += 1


def create_event(name: str, comm: str, dso: str, symbol: str, raw_buf: bytes) -> PerfEvent:
    """Only the size of its raw data tells what kind a sample is."""
    kinds = {_PEBS_SIZE: PebsEvent, _PEBS_SIZE + _LOAD_SIZE: PebsNHM}
    return kinds.get(len(raw_buf), PerfEvent)(name, comm, dso, symbol, raw_buf)
