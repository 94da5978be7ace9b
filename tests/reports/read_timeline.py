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
    ends = defaultdict(list)
    events = json.loads(data.decode())["traceEvents"]
    tracks = {each["tid"]: each["args"]["name"] for each in events if each["name"] == "thread_name"}
    for event in sorted((each for each in events if each["ph"] != "M"),
                        key=lambda each: (each["ts"], -each.get("dur", 0))):
        assert event["tid"] in tracks
        start = event["ts"]
        if event["ph"] == "i":
            print("mark", round(start * 1000), event["name"])
            continue
        end, outer = start + event["dur"], ends[event["tid"]]
        while outer and outer[-1] <= start:
            outer.pop()
        assert not outer or end <= outer[-1], event
        outer.append(end)
        print("slice", round(start * 1000), round(end * 1000), event["name"])
    for name in tracks.values():
        print("track", name)


def packets_in(data):
    text = subprocess.check_output(["protoc", "--decode=Trace", "trace.proto"], input=data,
                                   cwd=Path(__file__).parent).decode()
    assert not re.search(r"^ *\d+[: ]", text, re.M), "an unknown field"
    for packet in text.split("packet {")[1:]:
        yield {key: ast.literal_eval("b" + value).decode() if value[0] == '"' else value
               for key, value in re.findall(r"(\w+): (.*)", packet)}


def read_protobuf(data):
    names, tracks, events, stacks = {}, {}, [], defaultdict(list)
    for packet in packets_in(data):
        if "iid" in packet:
            names[packet["iid"]] = packet["name"]
        elif "thread_name" in packet or "parent_uuid" in packet:
            tracks[packet["uuid"]] = packet.get("thread_name") or packet["name"]
        elif "type" in packet:
            assert packet["track_uuid"] in tracks
            name = names[packet["name_iid"]] if "name_iid" in packet else packet.get("name")
            events.append((int(packet["timestamp"]), packet["track_uuid"], packet["type"], name))
    for time, track, kind, name in sorted(events, key=lambda each: each[0]):
        if kind == "TYPE_SLICE_BEGIN":
            stacks[track].append((time, name))
        elif kind == "TYPE_SLICE_END":
            start, name = stacks[track].pop()
            print("slice", start, time, name)
        else:
            print("mark", time, name)
    assert not any(stacks.values())
    for name in tracks.values():
        print("track", name)


timeline = sys.stdin.buffer.read()
(read_json if timeline.startswith(b"{") else read_protobuf)(timeline)
