"""Reads a timeline in either format from standard input, as a viewer would, and checks its nesting.

It prints "slice START END NAME", "mark TIME NAME" and "track NAME", with times in nanoseconds.
"""

import ast
import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path


def read_json(data):
    events = json.loads(data.decode())["traceEvents"]
    tracks = {each["tid"]: each["args"]["name"] for each in events if each["name"] == "thread_name"}
    return tracks, [(each["ts"] * 1000, each["tid"], each["ph"], each["name"])
                    for each in events if each["ph"] != "M"]


def packets_in(data):
    text = subprocess.check_output(["protoc", "--decode=Trace", "trace.proto"], input=data,
                                   cwd=Path(__file__).parent).decode()
    assert not re.search(r"^ *\d+[: ]", text, re.M), "an unknown field"
    for packet in text.split("packet {")[1:]:
        yield {key: ast.literal_eval("b" + value).decode() if value[0] == '"' else value
               for key, value in re.findall(r"(\w+): (.*)", packet)}


def read_protobuf(data):
    names, tracks, events = {}, {}, []
    for packet in packets_in(data):
        if "iid" in packet:
            names[packet["iid"]] = packet["name"]
        elif "thread_name" in packet or "parent_uuid" in packet:
            tracks[packet["uuid"]] = packet.get("thread_name") or packet["name"]
        elif "type" in packet:
            name = names[packet["name_iid"]] if "name_iid" in packet else packet.get("name")
            kind = {"TYPE_SLICE_BEGIN": "B", "TYPE_SLICE_END": "E"}.get(packet["type"])
            events.append((int(packet["timestamp"]), packet["track_uuid"], kind, name))
    return tracks, events


def show(tracks, events):
    stacks = defaultdict(list)
    for time, track, kind, name in sorted(events, key=lambda each: each[0]):
        assert track in tracks
        if kind == "B":
            stacks[track].append((time, name))
        elif kind == "E":
            start, begun = stacks[track].pop()
            assert start < time and name in (None, begun), (time, name, begun)
            print("slice", round(start), round(time), begun)
        else:
            print("mark", round(time), name)
    assert not any(stacks.values())
    for name in tracks.values():
        print("track", name)


timeline = sys.stdin.buffer.read()
show(*(read_json if timeline.startswith(b"{") else read_protobuf)(timeline))
