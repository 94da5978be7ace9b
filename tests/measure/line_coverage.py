"""Sums up gcov's counts for core and compat, and fails if too few of their lines ran."""

import argparse
import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

MEASURED = ("core", "compat")
SHOWN_FILES = 20


def read_lines(build: Path) -> dict[str, dict[int, bool]]:
    """Whether each line ran, by file. A line of a header counts once, wherever it ran."""
    ran: dict[str, dict[int, bool]] = defaultdict(dict)
    notes = [note for folder in MEASURED for note in (build / "obj" / folder).rglob("*.gcno")
             if note.relative_to(build / "obj").with_suffix(".c").exists()]
    reports = subprocess.run(["gcov", "--json-format", "--stdout", *notes], check=True,
                             capture_output=True, text=True).stdout
    for report in reports.splitlines():
        for file in json.loads(report)["files"]:
            if Path(file["file"]).parts[0] not in MEASURED:
                continue
            lines = ran[file["file"]]
            for line in file["lines"]:
                number = line["line_number"]
                lines[number] = lines.get(number, False) or line["count"] > 0
    return ran


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("least", type=float, help="in percent")
    options = parser.parse_args()

    ran = read_lines(options.build)
    missed = {name: sorted(number for number, did_run in lines.items() if not did_run)
              for name, lines in ran.items()}
    listing = options.build / "missed-lines.txt"
    listing.write_text("".join(f"{name}: {' '.join(map(str, numbers))}\n"
                               for name, numbers in sorted(missed.items()) if numbers))
    print(f"Most lines missed (all are listed in {listing}):")
    for name in sorted(missed, key=lambda name: -len(missed[name]))[:SHOWN_FILES]:
        print(f"{len(missed[name]):6} of {len(ran[name]):4}  {name}")

    total = sum(map(len, ran.values()))
    covered = total - sum(map(len, missed.values()))
    percent = 100 * covered / total if total else 0
    print(f"{covered} of {total} lines of core and compat ran: {percent:.1f}%.")
    if percent < options.least:
        print(f"That is less than {options.least:g}%.", file=sys.stderr)
    return int(percent < options.least)


if __name__ == "__main__":
    sys.exit(main())
