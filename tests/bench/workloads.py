"""The recordings that the benchmark reads. Each is made when a section first asks for it."""

import random
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

PYTHON_PROGRAM = """
counts = {}
for n in range(%d):
    word = str(n * n %% 9973)
    counts[word] = counts.get(word, 0) + sum(ord(letter) for letter in word)
print(sorted(counts.items(), key=lambda item: item[1])[-1])
"""

# Settings for make-changing. A period is the mean number of branches between two changes.
MACHINE_BRANCHES = 15_000_000
MACHINE = "exec poke ksymbol kernel cpus=8 processes=32 functions=3000 period=5000"
SHAPE_BRANCHES = 5_000_000
SHAPES = {
    "one-process": "cpus=1 processes=1",
    "200-processes": "processes=200",
    "short-processes": "exec period=3300",
    "mmaps": "overlap cpus=1 processes=1 period=1000",
    "text-pokes": "poke kernel period=1000",
    "jit": "jit cpus=1 processes=1 period=2000",
    "256-cpus": "cpus=256 processes=256 slice=500",
}


@dataclass(frozen=True)
class Recording:
    name: str
    folder: Path
    branches: int
    instructions: int = 0
    arguments: tuple[str, ...] = ()


class Workloads:
    """At size 1, the usual recordings hold about 6 million branches each."""

    def __init__(self, build: Path, size: float) -> None:
        self.build, self.size = build, size
        self.made: dict[str, Recording] = {}

    def scaled(self, amount: float) -> int:
        return max(1, round(amount * self.size))

    def folder(self, name: str) -> Path:
        folder = self.build / "bench" / name
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def record(self, name: str, command: list[str], *options: str) -> Recording:
        if name not in self.made:
            folder = self.folder(name)
            summary = subprocess.check_output(
                [self.build / "record", "--no-truth", *options, folder, *command], text=True,
                env={"PATH": "/usr/bin:/bin", "PYTHONHASHSEED": "0"})
            counts = re.findall(r"(\d+) (?:branches|instructions)", summary)
            self.made[name] = Recording(name, folder, int(counts[0]), int(counts[1]))
        return self.made[name]

    def gzip(self, name: str = "gzip", share: float = 1) -> Recording:
        chooser = random.Random(1)
        words = ["".join(chooser.choices("etaoinshrdlu", k=chooser.randint(2, 9)))
                 for _ in range(3000)]
        text = self.folder(name) / "input.txt"
        text.write_text(" ".join(chooser.choices(words, k=self.scaled(50_000 * share))))
        return self.record(name, [shutil.which("gzip") or "gzip", "-c", str(text)])

    def python_rounds(self, name: str, rounds: int) -> Recording:
        return self.record(name, [sys.executable, "-S", "-c", PYTHON_PROGRAM % rounds])

    def python(self) -> Recording:
        return self.python_rounds("python", self.scaled(3000))

    def long_python(self) -> Recording:
        """The same program, kept at work until it has taken over ten times as many branches."""
        rounds, usual = self.scaled(3000), self.python().branches
        added = self.python_rounds("python-x2", 2 * rounds).branches - usual
        return self.python_rounds("python-x10", rounds + rounds * 11 * usual // max(1, added))

    def threads(self, name: str = "threads-cyc", share: float = 1) -> Recording:
        command = [str(self.build / "programs/threads"), "6", str(self.scaled(3000 * share))]
        return self.record(name, command, "--cpus=4", "--cyc")

    def usual(self) -> list[Recording]:
        return [self.gzip(), self.python(), self.threads()]

    def long(self) -> list[Recording]:
        """For jobs without perf, which would otherwise be over in a few milliseconds."""
        return [self.gzip("gzip-x5", 5), self.long_python(), self.threads("threads-cyc-x5", 5)]

    def calls(self, name: str, rounds: int) -> Recording:
        """A program with line tables."""
        return self.record(name, [str(self.build / "programs/calls"), str(self.scaled(rounds))])

    def short(self) -> list[Recording]:
        """For jobs that print every instruction."""
        return [self.gzip("gzip-short", 0.1), self.calls("calls", 300)]

    def generated(self, name: str, branches: int) -> Recording:
        folder = self.folder(name)
        arguments = tuple(shlex.split((folder / "args").read_text()))
        self.made[name] = Recording(name, folder, branches, arguments=arguments)
        return self.made[name]

    def changing(self, name: str, branches: int, settings: str) -> Recording:
        if name in self.made:
            return self.made[name]
        shutil.rmtree(self.folder(name))
        taken = subprocess.check_output([self.build / "tests/make-changing", self.folder(name),
                                         f"branches={self.scaled(branches)}", *settings.split()])
        return self.generated(name, int(taken))

    def guests(self) -> Recording:
        branches = self.scaled(SHAPE_BRANCHES)
        subprocess.run([self.build / "tests/make-scenario", "kernel-and-guest",
                        self.folder("guests"), f"branches={branches}"], check=True)
        return self.generated("guests", branches)

    def machine(self) -> Recording:
        return self.changing("busy-machine", MACHINE_BRANCHES, MACHINE)

    def shapes(self) -> list[Recording]:
        return [*(self.changing(name, SHAPE_BRANCHES, settings)
                  for name, settings in SHAPES.items()), self.guests()]
