#!/usr/bin/env python3
"""Writes a recording in pipe form for toy-decoder.c: two calls, their returns and a cut entry."""
import struct
import sys

TOY = 0x746F79
TID = 4242
COMM, ATTR, AUXTRACE_INFO, AUXTRACE = 3, 64, 70, 71
SAMPLE_IP_TID_TIME_IDENTIFIER = 0x10007


def record(kind: int, body: bytes) -> bytes:
    return struct.pack("=IHH", kind, 0, 8 + len(body)) + body


entries = [
    (1000, 0x1000, 0x2000, False),
    (2000, 0x2010, 0x8000, False),
    (3000, 0x8008, 0x2015, True),
    (4000, 0x2020, 0x1005, True),
]
trace = b"".join(struct.pack("=4Q", *entry) for entry in entries) + bytes(8)
attr = struct.pack("=IIQQQ32x", TOY, 64, 0, 1, SAMPLE_IP_TID_TIME_IDENTIFIER)

sys.stdout.buffer.write(
    b"PERFILE2" + struct.pack("=Q", 16)
    + record(ATTR, attr + struct.pack("=Q", 1))
    + record(AUXTRACE_INFO, struct.pack("=II", TOY, 0))
    + record(COMM, struct.pack("=II8s", TID, TID, b"toy"))
    + record(AUXTRACE, struct.pack("=3QIiiI", len(trace), 0, 0, 0, TID, -1, 0))
    + trace
)
