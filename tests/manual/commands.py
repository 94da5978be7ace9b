#!/usr/bin/env python3
"""Prints the command lines of a page of the manual, as calls of the shell functions in run-page.

Documentation/testing.md says which lines count, and how a page marks one that cannot run.
"""
import argparse
import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

STARTS_A_COMMAND = re.compile(r"(auxflow|perf|make|sudo|cmp) |build/")
MARKED_BLOCK = re.compile(r"<!-- not run: .+ -->")
# A line that says what it lacks, a synopsis, and anything that could reach beyond its folder.
NEVER = re.compile(r"# needs |\.\.\.$|\b(sudo|apt-get|dnf|pip3?)\b|\w://(?!/)", re.MULTILINE)
ON_A_CLUSTER = re.compile(r"--sshlogin\b|(^|[\s;|&])(ssh|scp|sbatch|srun)\s")
SHOWN_ERROR = re.compile(r"auxflow: (?!warning|\d)")


@dataclass
class Block:
    language: str | None  # None if it is indented
    first_line: int
    is_marked: bool
    lines: list[str]


@dataclass
class Command:
    line: int
    text: str
    fails: bool


def markdown_blocks(lines: list[str]) -> Iterator[Block]:
    block, before = None, ""
    for number, line in enumerate([*lines, ""], 1):
        if block and block.language is not None:
            if line.strip() == "```":
                yield block
                block, before = None, line
            else:
                block.lines.append(line)
            continue
        if block and line.startswith("    "):
            block.lines.append(line[4:])
            continue
        if block:
            yield block
        block, is_marked = None, bool(MARKED_BLOCK.search(before))
        if line.strip().startswith("```"):
            block = Block(line.strip()[3:], number + 1, is_marked, [])
        elif line.startswith("    "):
            block = Block(None, number, is_marked, [line[4:]])
        elif line.strip():
            before = line


def man_blocks(lines: list[str]) -> Iterator[Block]:
    for start in (index for index, line in enumerate(lines) if line == ".EX"):
        example = lines[start + 1:lines.index(".EE", start)]
        for escape, text in (r"\-", "-"), (r"\(aq", "'"), (r"\&", ""), (r"\e", "\\"):
            example = [line.replace(escape, text) for line in example]
        yield Block("sh", start + 2, False, example)


def is_whole(text: str) -> bool:
    try:
        shlex.split(text, comments=True)
    except ValueError:
        return False
    words = re.findall(r"(?:^|[;\s])(do|done)(?=$|[;\s])", re.sub(r"\s#.*", "", text))
    return not re.search(r"(\||&&)\s*$", text) and words.count("do") == words.count("done")


def commands_of(block: Block) -> Iterator[Command]:
    is_script = block.language == "sh" or (
        block.language is None and bool(STARTS_A_COMMAND.match(block.lines[0])))
    lines, index = [*block.lines, ""], 0
    while index < len(block.lines):
        first, text = index, lines[index].strip()
        index += 1
        if not text.startswith("$ ") and (not is_script or not text or text.startswith("#")):
            continue
        while index < len(block.lines) and not is_whole(text):
            text += "\n" + lines[index]
            index += 1
        yield Command(block.first_line + first, text.removeprefix("$ "),
                      bool(SHOWN_ERROR.match(lines[index])))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cluster", action="store_true", help="ssh and Slurm may be used")
    parser.add_argument("page", type=Path)
    options = parser.parse_args()
    lines = options.page.read_text().splitlines()
    for block in (man_blocks if options.page.suffix == ".1" else markdown_blocks)(lines):
        commands = list(commands_of(block))
        # What follows such a line in its block is likely to need its results.
        lacks_cluster = False
        for command in commands:
            lacks_cluster |= not options.cluster and bool(ON_A_CLUSTER.search(command.text))
            action = "must_fail" if command.fails else "must_succeed"
            if block.is_marked or lacks_cluster or NEVER.search(command.text):
                action = "leave_out"
            print(action, command.line, shlex.quote(command.text))


if __name__ == "__main__":
    main()
