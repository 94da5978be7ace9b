#!/usr/bin/env python3
"""Checks that the product's includes point one way. The argument is the root of the source tree."""
import graphlib
import os
import re
import sys
from pathlib import Path
from typing import Iterator

# A folder may include those on the lines above it, and none on its own line or below.
# A subfolder that is not listed counts as part of its parent.
ORDER = """
core/include/auxflow
core/include/private
core/util
core/arch
core/symbols/table
core/symbols
core/srcline
core/machine
core/archive
core/flow
core/code
core/callstack/perf
core/loader
core/session
core/auxtrace/decode
core/auxtrace
core/pt/packet
core/pt/time
core/pt/walk
core/pt/fast
core/pt/vm_time
core/pt
core/callstack/exact core/counts
plugins
compat/include
compat/perfdata
compat/perfdata/read
compat/perfdata/write
compat/options
compat/library compat/filter compat/sample
compat/command
compat/dump
compat/script/print
compat/script/cache
compat/python compat/dlfilter compat/inject
compat/script
compat/cli/doctor compat/cli/pack
compat/cli
"""
RANKS = {Path(folder): rank for rank, line in enumerate(ORDER.splitlines())
         for folder in line.split()}
PUBLIC = Path("core/include/auxflow")
COMMON = Path("plugins/common")
SEARCHED = [Path(folder) for folder in ("core/include", "core", "compat/include", "compat")]
INCLUDE = re.compile(r'^\s*#\s*include\s*([<"])([^>"]+)', re.MULTILINE)

Graph = dict[Path, set[Path]]


def includes_of(file: Path) -> Iterator[Path]:
    for bracket, name in INCLUDE.findall(file.read_text(errors="replace")):
        folders = [file.parent, *SEARCHED] if bracket == '"' else SEARCHED
        if found := next((folder / name for folder in folders if (folder / name).is_file()), None):
            yield Path(os.path.normpath(found))


def listed_folder(file: Path) -> Path | None:
    return next((folder for folder in file.parents if folder in RANKS), None)


def objection(file: Path, header: Path) -> str | None:
    """Says why the file may not include the header, if it may not."""
    own, other = listed_folder(file), listed_folder(header)
    if file.parts[0] == "plugins":
        allowed = other == PUBLIC or header.parts[:2] in (file.parts[:2], COMMON.parts)
        return None if allowed else "a plugin may use only the public headers"
    if file.parts[0] == "compat" and header.parts[0] != "compat" and header.parts[1] != "include":
        return "compat may use the core only through core/include"
    if header.name == "internal.h" and header.parent not in file.parents:
        return f"that header is for {header.parent} alone"
    if own and other and own != other and RANKS[other] >= RANKS[own]:
        return f"{other} does not come before {own}"
    return None


def circles(graph: Graph) -> Iterator[str]:
    """Finds them one by one, taking an edge out of the graph for each."""
    while True:
        try:
            graphlib.TopologicalSorter(graph).prepare()
            return
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
            graph[circle[0]].remove(circle[1])
            yield "circle of includes: " + " -> ".join(map(str, circle))


def faults() -> Iterator[str]:
    files = {file: set(includes_of(file)) for top in ("core", "plugins", "compat")
             for file in sorted(Path(top).rglob("*.[ch]"))}
    folders: Graph = {}
    if not files:
        yield "there are no sources here"
    for folder in sorted({file.parent for file in files if not listed_folder(file)}):
        yield f"{folder}: this folder has no place in the table in {Path(__file__).name}"
    for file, headers in files.items():
        for header in sorted(headers):
            if reason := objection(file, header):
                yield f"{file}: includes {header}, but {reason}"
            elif header.parent != file.parent:
                folders.setdefault(file.parent, set()).add(header.parent)
    yield from circles(files)
    yield from circles(folders)


if __name__ == "__main__":
    os.chdir(sys.argv[1] if len(sys.argv) > 1 else ".")
    sys.exit("\n".join(faults()) or None)
