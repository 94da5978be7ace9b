#!/usr/bin/python3
"""Lists the exported interface, one fact to a line, and compares it with the stored list.

The layouts and types come from the DWARF of a small file that includes every public header, so
they do not depend on how the libraries were optimized.
"""
import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Iterator

from elftools.elf.elffile import ELFFile

HEADING = "# The exported interface on x86-64. Written by make abi-baseline; see make check-abi.\n"
CHANGES_WITH_RELEASES = {"AUXFLOW_VERSION", "AUXFLOW_PLUGIN_VERSION"}
DEFINED_BY_PLUGINS = {"auxflow_plugin_entry"}
# These start with their size, or only the library makes them, and never in an array. All other
# structs are frozen: a caller holds, embeds, indexes or receives them by value.
MAY_GROW = {
    "auxflow_" + name
    for name in """plugin setup session_options sink itrace filter image_options pt_correlation
        event_spec calls_options source_visitor needs flow detail extra task map symbol thread
        function source_row source_function aux_decoder decoding""".split()
}
KEYWORDS = {
    "DW_TAG_structure_type": "struct",
    "DW_TAG_union_type": "union",
    "DW_TAG_enumeration_type": "enum",
}


def output_of(command: list[str]) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def value_of(entry: Any, name: str, fallback: Any = None) -> Any:
    attribute = entry.attributes.get("DW_AT_" + name)
    value = attribute.value if attribute else fallback
    return value.decode() if isinstance(value, bytes) else value


def target_of(entry: Any) -> Any:
    return entry.get_DIE_from_attribute("DW_AT_type") if "DW_AT_type" in entry.attributes else None


def spell(kind: Any) -> str:
    """A type, with each qualifier after what it qualifies."""
    if kind is None:
        return "void"
    if kind.tag in KEYWORDS:
        return f"{KEYWORDS[kind.tag]} {value_of(kind, 'name', '(unnamed)')}"
    if value_of(kind, "name"):
        return str(value_of(kind, "name"))
    inner = spell(target_of(kind))
    if kind.tag == "DW_TAG_array_type":
        return inner + "".join(
            f"[{value_of(part, 'count', value_of(part, 'upper_bound', -1) + 1)}]"
            for part in kind.iter_children()
        )
    if kind.tag == "DW_TAG_subroutine_type":
        parameters = (spell(target_of(part)) if target_of(part) else "..."
                      for part in kind.iter_children())
        return f"{inner} ({', '.join(parameters)})"
    return f"{inner} {kind.tag.split('_')[2].replace('pointer', '*')}"


def facts_of_entry(entry: Any, symbols: dict[str, str]) -> Iterator[tuple[str, str]]:
    name = value_of(entry, "name", "")
    if entry.tag == "DW_TAG_variable" and name.startswith("probe_"):
        name = name.removeprefix("probe_")
        yield f"function {name}", f"{symbols[name]} {spell(target_of(target_of(entry)))}"
    elif entry.tag == "DW_TAG_enumerator" and name.startswith("AUXFLOW_"):
        yield f"constant {name}", str(value_of(entry, "const_value"))
    elif entry.tag in KEYWORDS and name.startswith("auxflow_") and value_of(entry, "byte_size"):
        yield f"size {name}", str(value_of(entry, "byte_size"))
        for member in entry.iter_children():
            if member.tag == "DW_TAG_member":
                bits = value_of(member, "bit_size")
                place = (f"{value_of(member, 'data_bit_offset')}:{bits}" if bits
                         else value_of(member, "data_member_location", 0))
                yield (f"member {name}.{value_of(member, 'name')}",
                       f"{place} {spell(target_of(member))}")


def exported_symbols(libraries: list[str]) -> dict[str, str]:
    """For each public function, its library's soname and its version."""
    symbols = {}
    for library in libraries:
        soname = re.findall(r"SONAME +(\S+)", output_of(["objdump", "-p", library]))[0]
        for line in output_of(["nm", "-D", "--defined-only", library]).splitlines():
            _, kind, symbol = line.split()
            name, _, version = symbol.partition("@")
            if kind != "A" and "PRIVATE" not in version:
                symbols[name] = f"{soname}@{version.lstrip('@')}"
    return symbols


def read_interface(folders: list[Path], libraries: list[str], work: Path) -> dict[str, str]:
    symbols = exported_symbols(libraries)
    probe = work / "probe.c"
    includes = "".join(f"#include <auxflow/{header.name}>\n"
                       for folder in folders for header in sorted(folder.glob("auxflow/*.h")))
    compiler = [*shlex.split(os.environ.get("CC", "cc")), "-std=c11", str(probe),
                *(f"-I{folder}" for folder in folders)]

    probe.write_text(includes)
    text = output_of([*compiler, "-E", "-P"])
    declared = set(re.findall(r'visibility\("default"\)[^;]*?\b(auxflow_\w+)\(', text))
    if strays := (declared - DEFINED_BY_PLUGINS) ^ set(symbols):
        sys.exit(f"Either only declared or only exported: {', '.join(sorted(strays))}")
    facts = {f"inline {name}": "exists"
             for name in re.findall(r"static inline [^(]*?\b(auxflow_\w+)\(", text)}
    for name, body in re.findall(r"#define (AUXFLOW_\w+)(.*)", output_of([*compiler, "-E", "-dM"])):
        if body.strip() and name not in CHANGES_WITH_RELEASES:
            facts[f"macro {name}"] = " ".join(body.split())

    probe.write_text(includes + "".join(f"__typeof__({name}) *probe_{name};\n" for name in symbols))
    output_of([*compiler, "-g", "-fno-eliminate-unused-debug-types", "-c", "-o", f"{probe}.o"])
    with open(f"{probe}.o", "rb") as file:
        for unit in ELFFile(file).get_dwarf_info().iter_CUs():
            for entry in unit.iter_DIEs():
                facts.update(facts_of_entry(entry, symbols))
    return facts


def offset_of(member: str) -> int:
    place, *bits = member.split()[0].split(":")
    return int(place) // 8 if bits else int(place)


def is_compatible(key: str, old: dict[str, str], new: dict[str, str]) -> bool:
    kind, name = key.split()
    owner, _, member = name.partition(".")
    if kind == "size" and key in old and key in new:
        return owner in MAY_GROW and int(new[key]) > int(old[key])
    if member == "reserved":
        return True  # Where it moves to shows in the struct's size and in its other members.
    if key in old:
        return False
    if kind == "member" and f"size {owner}" in old:
        # Padding is no place for a member: old callers leave anything in it.
        room = old.get(f"member {owner}.reserved", old[f"size {owner}"])
        return offset_of(new[key]) >= offset_of(room)
    if kind == "function":
        # A program must be able to tell from the version that the function is there.
        versions = {fact.split()[0] for known, fact in old.items() if known.startswith("function ")}
        return new[key].split()[0] not in versions
    return True


def compare(old: dict[str, str], new: dict[str, str]) -> int:
    changed = sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key))
    broken = [key for key in changed if not is_compatible(key, old, new)]
    for key in changed:
        print(f"{'BREAKS' if key in broken else 'adds'}: {key}: "
              f"{old.get(key, 'nothing')} -> {new.get(key, 'nothing')}")
    if broken:
        print("The interface has changed incompatibly. See Documentation/contributing.md.")
    elif changed:
        print("The interface has grown compatibly. Store it with: make abi-baseline")
    else:
        print(f"The interface is as stored: {len(new)} facts.")
    return 2 if broken else 1 if changed else 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["check", "write"])
    parser.add_argument("baseline", type=Path)
    parser.add_argument("--headers", type=Path, nargs="+", required=True)
    parser.add_argument("--libraries", nargs="+", required=True)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        facts = read_interface(options.headers, options.libraries, Path(work))
    if options.action == "write":
        lines = sorted(f"{key} = {fact}\n" for key, fact in facts.items())
        options.baseline.write_text(HEADING + "".join(lines))
        return 0
    stored = options.baseline.read_text().splitlines()
    return compare(dict(line.split(" = ", 1) for line in stored if line[0] != "#"), facts)


if __name__ == "__main__":
    sys.exit(main())
