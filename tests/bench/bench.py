"""Time auxflow beside perf and libipt. Documentation/performance.md describes the method."""

import argparse
import re
import subprocess
from pathlib import Path

from measuring import Bench
from sections import SECTIONS

SUPPORT = Path(__file__).resolve().parents[1] / "support"


def output(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True).strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--size", type=float, default=1, help="scales every recording")
    parser.add_argument("sections", nargs="*", help=", ".join(SECTIONS))
    options = parser.parse_args()
    for name in set(options.sections) - set(SECTIONS):
        parser.error(f"no section {name}; choose from {', '.join(SECTIONS)}")

    perf = str(Path(output(SUPPORT / "find-perf")).absolute())
    dialect = output("env", f"PERF={perf}", SUPPORT / "perf-dialect")
    bench = Bench(options.build.resolve(), options.size, perf, dialect)
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{output(perf, '--version')}; {bench.cpus} CPUs, {''.join(model[:1])}; "
          f"size {options.size:g}. The recordings are simulated.")
    for name in options.sections or SECTIONS:
        print(f"\n{name}: {SECTIONS[name].__doc__}", flush=True)
        SECTIONS[name](bench)


if __name__ == "__main__":
    main()
