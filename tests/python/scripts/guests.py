"""Prints the guests that each callback was told of, and how many counts were lost."""

from typing import Any

guests: set[tuple[str, int, int]] = set()
lost: list[int] = []


def process_event(event: dict[str, Any]) -> None:
    sample = event["sample"]
    if "machine_pid" in sample:
        guests.add(("sample", sample["machine_pid"], sample["vcpu"]))
    lost.extend(value[2] for value in sample["values"] if len(value) == 3)


def note(callback: str, arguments: tuple[Any, ...]) -> None:
    assert len(arguments) == 11
    if arguments[9]:
        guests.add((callback, arguments[9], arguments[10]))


def auxtrace_error(*arguments: Any) -> None:
    note("error", arguments)


def context_switch(*arguments: Any) -> None:
    note("switch", arguments)


def trace_end() -> None:
    for guest in sorted(guests):
        print(*guest)
    print("lost", max(lost))
