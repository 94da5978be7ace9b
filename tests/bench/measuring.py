"""Runs the programs under comparison, and prints rows of figures."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

from workloads import Recording, Workloads

DECODE = "script --itrace=e"
TRIES = 3
TRIES_IN_TURN = 5
STATS_PREFIX = "auxflow: stats:"


@dataclass(frozen=True, order=True)
class Run:
    seconds: float
    peak_mib: float
    succeeded: bool
    errors: str
    cpu_seconds: float


def run(command: list[str], folder: Path, environment: dict[str, str]) -> Run:
    """Time a whole process, with its output thrown away."""
    with tempfile.TemporaryFile("w+", errors="replace") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=environment, stderr=errors,
                                   stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        return Run(seconds, usage.ru_maxrss / 1024, not status, errors.read(),
                   usage.ru_utime + usage.ru_stime)


def good_run(command: list[str], folder: Path, environment: dict[str, str]) -> Run:
    measured = run(command, folder, environment)
    if not measured.succeeded:
        sys.exit(f"failed in {folder}: {shlex.join(command)}\n{measured.errors}")
    return measured


def best_run(command: list[str], folder: Path, environment: dict[str, str]) -> Run:
    return min(good_run(command, folder, environment) for _ in range(TRIES))


def row(label: str, *cells: str) -> None:
    print(f"  {label:28}" + "".join(f"{cell:>12}" for cell in cells), flush=True)


def ratio(slow: Run, fast: Run) -> str:
    return f"{slow.seconds / fast.seconds:.1f}x" if slow.succeeded else "-"


def seconds(measured: Run) -> str:
    return f"{measured.seconds:.3f}" if measured.succeeded else "fails"


class Bench:
    """A job is a subcommand with its arguments, as one would type them."""

    def __init__(self, build: Path, size: float, perf: str, dialect: str) -> None:
        self.build, self.perf_path, self.dialect = build, perf, dialect
        self.workloads = Workloads(build, size)
        self.cpus = len(os.sched_getaffinity(0))
        # An empty home keeps the user's perf settings and build-id cache out of it. The last
        # setting keeps auxflow from handing a job to perf unnoticed.
        self.environment = {**os.environ, "HOME": str(self.workloads.folder("home")),
                            "LC_ALL": "C", "DEBUGINFOD_URLS": "", "AUXFLOW_DIALECT": dialect,
                            "AUXFLOW_PERF": "/bin/false"}

    @staticmethod
    def command(program: str, recording: Recording, job: str) -> list[str]:
        subcommand, *arguments = shlex.split(job)
        inputs = ["perf.data"] * 2 if subcommand == "diff" else ["-i", "perf.data"]
        return [program, subcommand, *inputs, *recording.arguments, *arguments]

    def auxflow_command(self, recording: Recording, job: str) -> list[str]:
        return self.command(str(self.build / "auxflow"), recording, job)

    def auxflow(self, recording: Recording, job: str, threads: int, **variables: str) -> Run:
        return best_run(self.auxflow_command(recording, job), recording.folder,
                        {**self.environment, "AUXFLOW_JOBS": str(threads), **variables})

    def cpu_seconds(self, recording: Recording, command: list[str]) -> float:
        """The least user and system time of some runs, on all threads together."""
        return min(good_run(command, recording.folder, self.environment).cpu_seconds
                   for _ in range(TRIES))

    def auxflow_in_turn(self, recording: Recording, jobs: list[str], threads: int) -> list[Run]:
        """The best run of each job. They alternate, so that a busy moment slows them all."""
        environment = {**self.environment, "AUXFLOW_JOBS": str(threads)}
        rounds = [[good_run(self.auxflow_command(recording, job), recording.folder, environment)
                   for job in jobs] for _ in range(TRIES_IN_TURN)]
        return [min(runs) for runs in zip(*rounds)]

    def auxflow_output(self, recording: Recording, job: str) -> str:
        return subprocess.check_output(self.auxflow_command(recording, job), text=True,
                                       cwd=recording.folder, env=self.environment)

    def auxflow_stats(self, recording: Recording, job: str, threads: int) -> dict[str, str]:
        errors = self.auxflow(recording, job, threads, AUXFLOW_STATS="1").errors
        words = errors.partition(STATS_PREFIX)[2].partition("\n")[0].split()
        return dict(word.split("=", 1) for word in words if "=" in word)

    def perf(self, recording: Recording, job: str) -> Run:
        """One run only: perf takes long enough for that to be steady. It may fail."""
        return run(self.command(self.perf_path, recording, job), recording.folder,
                   self.environment)

    def libipt(self, recording: Recording) -> Run:
        command = [str(self.build / "tests/libipt-blocks"), "perf.data"]
        decoded, restarts = map(int, subprocess.check_output(command, cwd=recording.folder).split())
        leeway = recording.instructions // 100 if restarts else 0
        if abs(decoded - recording.instructions) > leeway:
            sys.exit(f"{recording.name}: libipt finds {decoded} instructions, "
                     f"but {recording.instructions} ran")
        return best_run(command, recording.folder, self.environment)

    def compare(self, recordings: list[Recording], job: str, rival: str = "perf") -> None:
        """The usual table: the rival's time, then auxflow's on one thread and on all."""
        print(f"  {job}")
        row("", "M branches", f"{rival} s", "1 thread s", "ratio", f"{self.cpus} threads s",
            "ratio", f"{rival} MiB", "our MiB")
        for recording in recordings:
            theirs = self.libipt(recording) if rival == "libipt" else self.perf(recording, job)
            one, every = (self.auxflow(recording, job, count) for count in (1, self.cpus))
            row(recording.name, f"{recording.branches / 1e6:.2f}", seconds(theirs), seconds(one),
                ratio(theirs, one), seconds(every), ratio(theirs, every),
                f"{theirs.peak_mib:.0f}", f"{max(one.peak_mib, every.peak_mib):.0f}")

    def against_decoding(self, recordings: list[Recording], job: str, inputs: int = 1) -> None:
        """A report's time beside that of decoding its inputs alone on as many threads."""
        print(f"  {job}")
        row("", "decode s", "report s", "ratio", "MiB")
        for recording in recordings:
            for threads in sorted({1, self.cpus}):
                alone, report = self.auxflow_in_turn(recording, [DECODE, job], threads)
                alone = replace(alone, seconds=inputs * alone.seconds)
                row(f"{recording.name}, threads: {threads}", seconds(alone), seconds(report),
                    ratio(report, alone), f"{report.peak_mib:.0f}")
