"""Reads a timeline in either format from standard input, as a viewer would, and checks its nesting.

It prints "slice START END NAME", "mark TIME NAME" and "track NAME" for the threads' calls, with
times in nanoseconds. With --all it prints every event, with tabs between its fields:

    slice TRACK START END NAME FILE LINE INSTRUCTIONS IPC CATEGORY
    mark TRACK TIME NAME
    counter TRACK TIME VALUE
"""

import ast
import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

KINDS = {"TYPE_SLICE_BEGIN": "B", "TYPE_SLICE_END": "E", "TYPE_COUNTER": "C"}
OTHER_TRACK = re.compile(r"CPU \d+|.* (off CPU|frequency)")


def read_json(data):
    tracks, events = {}, []
    for each in json.loads(data.decode())["traceEvents"]:
        track, name, arguments = each["tid"], each["name"], each.get("args", {})
        if name == "thread_name" or each["ph"] == "C":
            tracks[track] = arguments.get("name", name)
        if each["ph"] == "X":
            events.append((each["ts"] * 1000 + 0.2, track, "B", name, {}))
            events.append(((each["ts"] + each["dur"]) * 1000, track, "E", name, {}))
        elif each["ph"] != "M":
            arguments = {**arguments, "cat": each["cat"]} if "cat" in each else arguments
            events.append((each["ts"] * 1000, track, each["ph"], name, arguments))
    return tracks, events


def packets_in(data):
    """Each field is a list of its values."""
    text = subprocess.check_output(["protoc", "--decode=Trace", "trace.proto"], input=data,
                                   cwd=Path(__file__).parent).decode()
    stack = [defaultdict(list)]
    for line in text.splitlines():
        key, _, value = line.strip().partition(" ")
        assert not key[0].isdigit(), "an unknown field"
        if key == "}":
            stack.pop()
        elif value == "{":
            stack.append(defaultdict(list))
            stack[-2][key].append(stack[-1])
        else:
            stack[-1][key[:-1]].append(ast.literal_eval("b" + value).decode() if value[0] == '"'
                                       else value)
    return stack[0]["packet"]


def read_event(event, interned):
    arguments = {interned["debug_annotation_names", each["name_iid"][0]]["name"][0]:
                 ast.literal_eval((each["uint_value"] or each["double_value"])[0])
                 for each in event["debug_annotations"]}
    for iid in event["source_location_iid"]:
        source = interned["source_locations", iid]
        arguments.update(file=source["file_name"][0], line=(source["line_number"] or [0])[0])
    for iid in event["category_iids"]:
        arguments["cat"] = interned["event_categories", iid]["name"][0]
    for value in event["counter_value"]:
        arguments["MHz"] = value
    names = [interned["event_names", iid]["name"][0] for iid in event["name_iid"]] + event["name"]
    return event["track_uuid"][0], KINDS.get(event["type"][0]), (names or [None])[0], arguments


def read_protobuf(data):
    interned, tracks, events = {}, {}, []
    for packet in packets_in(data):
        for table in packet["interned_data"]:
            interned.update({(kind, each["iid"][0]): each
                             for kind in table for each in table[kind]})
        for track in packet["track_descriptor"]:
            for name in [each["thread_name"][0] for each in track["thread"]] + track["name"]:
                if track["thread"] or track["parent_uuid"]:
                    tracks[track["uuid"][0]] = name
        for event in packet["track_event"]:
            events.append((int(packet["timestamp"][0]), *read_event(event, interned)))
    return tracks, events


def paired(tracks, events):
    stacks = defaultdict(list)
    for time, track, kind, name, arguments in sorted(events, key=lambda each: each[0]):
        if kind == "B":
            assert not (stacks[track] and OTHER_TRACK.fullmatch(tracks[track])), "an overlap"
            stacks[track].append((time, name, arguments))
        elif kind == "E":
            start, begun, first = stacks[track].pop()
            assert start < time and name in (None, begun), (time, name, begun)
            known = {**first, **arguments}
            known["ipc"] = f"{known['ipc']:.3f}" if "ipc" in known else "-"
            yield ("slice", tracks[track], round(start), round(time), begun,
                   *(known.get(key, "-") for key in ("file", "line", "instructions", "ipc", "cat")))
        elif kind == "C":
            yield "counter", tracks[track], round(time), arguments["MHz"]
        else:
            yield "mark", tracks[track], round(time), name
    assert not any(stacks.values())


def show(tracks, events):
    for fields in paired(tracks, events):
        if "--all" in sys.argv:
            print(*fields, sep="\t")
        elif not OTHER_TRACK.fullmatch(fields[1]):
            print(fields[0], *fields[2:5])
    for name in tracks.values():
        if not OTHER_TRACK.fullmatch(name):
            print("track", name)


timeline = sys.stdin.buffer.read()
show(*(read_json if timeline.startswith(b"{") else read_protobuf)(timeline))
