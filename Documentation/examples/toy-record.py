#!/usr/bin/env python3
"""Writes a made-up recording in the toy format, to a pipe or a file.

Without --cpus it is for toy-decoder.c: one thread with two calls, their returns and a cut entry.
With --cpus it is for ordered-decoder.c: threads that move from CPU to CPU after each time slice.
"""
import argparse
import random
import struct
import sys
from typing import Iterator

TOY = 0x746F79
TID = 4242
EVENT_ID = 1
COMM, AUX, SWITCH = 3, 11, 14
ATTR, FINISHED_ROUND, AUXTRACE_INFO, AUXTRACE = 64, 68, 70, 71
SAMPLE_IP_TID_TIME_IDENTIFIER, SAMPLE_CPU, SAMPLE_ID_ALL = 0x10007, 0x80, 1 << 18
SWITCH_OUT, AUX_TRUNCATED = 1 << 13, 1
FEATURE_AUXTRACE = 1 << 18
SLICE = 1000  # nanoseconds
CUT_ENTRY = bytes(8)


def record(kind: int, body: bytes, misc: int = 0) -> bytes:
    return struct.pack("=IHH", kind, misc, 8 + len(body)) + body


def entry(time: int, source: int, target: int, is_return: bool) -> bytes:
    return struct.pack("=4Q", time, source, target, is_return)


def buffer(trace: bytes, queue: int, tid: int, cpu: int) -> bytes:
    return record(AUXTRACE, struct.pack("=3QIiiI", len(trace), 0, 0, queue, tid, cpu, 0)) + trace


def sample_id(tid: int, time: int, cpu: int) -> bytes:
    return struct.pack("=IIQI4xQ", tid, tid, time, cpu, EVENT_ID)


def one_thread() -> Iterator[bytes]:
    yield record(COMM, struct.pack("=II8s", TID, TID, b"toy"))
    yield buffer(entry(1000, 0x1000, 0x2000, False) + entry(2000, 0x2010, 0x8000, False)
                 + entry(3000, 0x8008, 0x2015, True) + entry(4000, 0x2020, 0x1005, True)
                 + CUT_ENTRY, 0, TID, -1)


def calls(thread: int, times: list[int]) -> bytes:
    """The code of thread N lies at N * 0x10000. The trace does not say which thread it is."""
    code = thread * 0x10000
    return b"".join(entry(time, code + 0x108, code + 5, True) if index % 2
                    else entry(time, code, code + 0x100, False) for index, time in enumerate(times))


def several_cpus(cpus: int, slices: int, entries: int) -> Iterator[bytes]:
    """On the first CPU, the second slice ends with a cut entry and the third with lost data."""
    generator = random.Random(0)
    for thread in range(1, cpus + 2):
        tid = TID + thread
        yield record(COMM, struct.pack("=II8s", tid, tid, b"toy%d" % thread) + sample_id(tid, 0, 0))
    for number in range(1, slices + 1):
        start, end = number * SLICE, (number + 1) * SLICE - 1
        for cpu in range(cpus):
            thread = 1 + (cpu + number - 1) % (cpus + 1)
            times = sorted(generator.randrange(start + 1, end) for _ in range(entries))
            yield record(SWITCH, sample_id(TID + thread, start, cpu))
            if (cpu, number) == (0, 3):
                yield record(AUX, struct.pack("=3Q", 0, 0, AUX_TRUNCATED)
                             + sample_id(TID + thread, end, cpu))
            yield record(SWITCH, sample_id(TID + thread, end, cpu), SWITCH_OUT)
            yield buffer(calls(thread, times) + CUT_ENTRY * ((cpu, number) == (0, 2)), cpu, -1, cpu)
        yield record(FINISHED_ROUND, b"")


def as_pipe(attr: bytes, records: list[bytes]) -> bytes:
    return b"".join([b"PERFILE2", struct.pack("=Q", 16),
                     record(ATTR, attr + struct.pack("=Q", EVENT_ID)), *records])


def as_file(attr: bytes, records: list[bytes]) -> bytes:
    """A header, the event's id, its attribute, the records, and an index of the AUX buffers."""
    id_at, attr_at, attr_size = 104, 112, len(attr) + 16
    data_at = end = attr_at + attr_size
    places = []
    for item in records:
        kind, _, size = struct.unpack_from("=IHH", item)
        if kind == AUXTRACE:
            places.append(struct.pack("=2Q", end, size))
        end += len(item)
    index = struct.pack("=Q", len(places)) + b"".join(places)
    header = struct.pack("=8s6Q16xQ24x", b"PERFILE2", id_at, attr_size, attr_at, attr_size,
                         data_at, end - data_at, FEATURE_AUXTRACE)
    return b"".join([header, struct.pack("=Q", EVENT_ID), attr, struct.pack("=2Q", id_at, 8),
                     *records, struct.pack("=2Q", end + 16, len(index)), index])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpus", type=int, default=0)
    parser.add_argument("--slices", type=int, default=3)
    parser.add_argument("--entries", type=int, default=2, help="for each CPU in each slice")
    parser.add_argument("-o", "--output", type=argparse.FileType("wb"), help="in place of a pipe")
    options = parser.parse_args()

    sample_type, flags = SAMPLE_IP_TID_TIME_IDENTIFIER, 0
    records = [record(AUXTRACE_INFO, struct.pack("=II", TOY, 0))]
    if options.cpus:
        sample_type, flags = sample_type | SAMPLE_CPU, SAMPLE_ID_ALL
        records += several_cpus(options.cpus, options.slices, options.entries)
    else:
        records += one_thread()
    attr = struct.pack("=IIQQQ8xQ16x", TOY, 64, 0, 1, sample_type, flags)
    with options.output or sys.stdout.buffer as output:
        output.write((as_file if options.output else as_pipe)(attr, records))


if __name__ == "__main__":
    main()
