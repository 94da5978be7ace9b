"""Damages recordings at random, and runs auxflow on each under a cap on memory and time.

Fails on a signal, a hang, or a refusal without a message. The seed and the number of a case
decide all about it, so --first and --count repeat one.
"""

import argparse
import os
import random
import resource
import shlex
import shutil
import struct
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

MOST_MEMORY = 2 << 30
MOST_SECONDS = 20
VERDICT_STATUSES = (1, 3)  # of verify, which explains them on standard output
NO_PERF_STATUS = 127
PIPE_HEADER_SIZE = 16
AUXTRACE = 71
PSB = b"\x02\x82" * 8
EDGE_VALUES = (0, 1, 7, 8, 63, 64, 255, 0x7fff, 0xffff, 1 << 24, (1 << 31) - 1, 1 << 31,
               (1 << 32) - 1, 1 << 40, (1 << 63) - 1, 1 << 63, (1 << 64) - 8, (1 << 64) - 1)


def find_records(data: bytes) -> list[range]:
    """Where the records of a sound recording lie, each with the trace that follows it."""
    is_pipe = data[8] == PIPE_HEADER_SIZE
    at, size = (PIPE_HEADER_SIZE, len(data)) if is_pipe else struct.unpack_from("<QQ", data, 40)
    end, records = min(at + size, len(data)), []
    while at + 16 <= end:
        kind, _, size, payload = struct.unpack_from("<IHHQ", data, at)
        size += payload if kind == AUXTRACE else 0
        if size < 8 or at + size > end:
            break
        records.append(range(at, at + size))
        at += size
    return records or [range(len(data))]


class Recording:
    """A private copy of a folder with a perf.data and, if it needs any, its arguments."""

    def __init__(self, original: Path, folder: Path) -> None:
        shutil.copytree(original, folder, symlinks=True, copy_function=shutil.copyfile)
        self.original, self.folder = original, folder
        self.path = folder / "perf.data"
        if self.path.is_dir():
            self.path /= "data"
        self.data = self.path.read_bytes()
        self.records = find_records(self.data)
        self.by_type: dict[int, list[range]] = {}
        for record in self.records:
            self.by_type.setdefault(self.data[record.start], []).append(record)
        given = folder / "args"
        self.arguments = shlex.split(given.read_text()) if given.exists() else []

    def choose_part(self, rng: random.Random) -> range:
        """Rare records and the header are small, and would seldom be hit by chance."""
        record = rng.choice(rng.choice(list(self.by_type.values())))
        return rng.choice((range(len(self.data)), range(self.records[0].start),
                           range(self.records[-1].stop - 1, len(self.data)),
                           record, record, record[:56])) or record

    def mutated(self, rng: random.Random) -> bytes:
        """Damage to the framing is mostly refused at once, so half of the cases spare it."""
        data = bytearray(self.data)
        (self.damage_contents if rng.random() < 0.5 else self.damage_anything)(data, rng)
        return bytes(data)

    def damage_contents(self, data: bytearray, rng: random.Random) -> None:
        for _ in range(rng.choice((1, 2, 4, 16))):
            traces = self.by_type.get(AUXTRACE, self.records)
            record = rng.choice(rng.choice((self.records, traces)))
            # The last word of most records says which event they belong to.
            body = record[48:] if data[record.start] == AUXTRACE else record[8:-8]
            part = data[body.start:body.stop]
            if part:
                overwrite(part, rng.randrange(len(part)), rng)
                data[body.start:body.stop] = part

    def damage_anything(self, data: bytearray, rng: random.Random) -> None:
        for _ in range(rng.choice((1, 1, 2, 4, 16))):
            overwrite(data, rng.choice(self.choose_part(rng)), rng)
        first, second = sorted(rng.choices(self.records, k=2), key=lambda part: part.start)
        change = rng.randrange(16)
        if change == 0:
            del data[rng.randrange(len(data)):]
        elif change == 1:
            del data[first.start:first.stop]
        elif change == 2:
            data[first.start:first.start] = data[second.start:second.stop]
        elif change == 3:
            data[first.start:second.stop] = (data[second.start:second.stop]
                                             + data[first.start:second.start])


def overwrite(data: bytearray, at: int, rng: random.Random) -> None:
    width, source = rng.choice((2, 4, 8)), rng.randrange(len(data))
    word_at = at - at % width
    word = int.from_bytes(data[word_at:word_at + width], "little")
    number = rng.choice((rng.choice(EDGE_VALUES), word + rng.randint(-16, 16)))
    as_word = (word_at, (number % (1 << 8 * width)).to_bytes(width, "little"))
    at, new = rng.choice((as_word, as_word, as_word,
                          (at, bytes([data[at] ^ 1 << rng.randrange(8)])),
                          (at, rng.randbytes(rng.randint(1, 16))),
                          (at, bytes(data[source:source + rng.randint(8, 200)])),
                          (at, rng.choice((PSB, bytes(64), b"\xff" * 64)))))
    data[at:at + len(new)] = new[:len(data) - at]


@dataclass
class Runner:
    program: Path
    commands: list[list[str]]
    caps_memory: bool
    scratch: Path

    def limit(self) -> None:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if self.caps_memory:
            resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY, MOST_MEMORY))

    def choose_words(self, recording: Recording, rng: random.Random, piped: bool) -> list[str]:
        command, *options = rng.choice(self.commands)
        dialect = rng.choice(("6.1", "6.12", "7.3"))
        return [command, f"--dialect={dialect}", *options, *recording.arguments,
                "-i", "-" if piped else "perf.data", f"--jobs={rng.choice((1, 2, 4))}"]

    def run(self, recording: Recording, words: list[str], piped: bytes) -> tuple[str, bool]:
        """What came of it, and whether that is acceptable."""
        environment = {"HOME": str(self.scratch), "AUXFLOW_PERF": str(self.scratch / "no-perf"),
                       "AUXFLOW_PIECE_SIZE": "500"}
        output = subprocess.PIPE if words[0] == "verify" else subprocess.DEVNULL
        try:
            done = subprocess.run([self.program, *words], cwd=recording.folder, env=environment,
                                  input=piped, stdout=output, stderr=subprocess.PIPE,
                                  timeout=MOST_SECONDS, preexec_fn=self.limit)
        except subprocess.TimeoutExpired:
            return "a hang", False
        if b"Sanitizer:" in done.stderr or b": runtime error: " in done.stderr:
            return "a sanitizer's report", False
        if not done.returncode or (done.stdout and done.returncode in VERDICT_STATUSES):
            return "read", True
        if done.returncode not in (1, NO_PERF_STATUS):
            return f"status {done.returncode}", False
        if not any(line.startswith(b"auxflow: ") and not line.startswith(b"auxflow: warning: ")
                   for line in done.stderr.splitlines()):
            return "a refusal without a message", False
        if b"out of memory" in done.stderr:
            return "refused for lack of memory", True
        return "refused with a message", True


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("folders", nargs="+", type=Path, help="each holds a perf.data")
    parser.add_argument("--seed", default=os.environ.get("TEST_SEED", "1"))
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int, default=5000)
    parser.add_argument("--keep", type=Path, help="where to save the cases that fail")
    parser.add_argument("--no-memory-cap", action="store_true",
                        help="for sanitizers, which reserve terabytes of addresses")
    return parser.parse_args()


def run_cases(options: argparse.Namespace, scratch: Path) -> int:
    lines = (Path(__file__).parent / "commands.txt").read_text().splitlines()
    runner = Runner(options.program.resolve(), [line.split() for line in lines if line[0] != "#"],
                    not options.no_memory_cap, scratch)
    recordings = [Recording(folder, scratch / str(index))
                  for index, folder in enumerate(options.folders)]
    results: Counter[str] = Counter()
    failures = 0
    for case in range(options.first, options.first + options.count):
        rng = random.Random(f"{options.seed}/{case}")
        recording = rng.choice(recordings)
        data = recording.mutated(rng)
        piped = recording.data[8] == PIPE_HEADER_SIZE and rng.random() < 0.5
        words = runner.choose_words(recording, rng, piped)
        recording.path.unlink()
        recording.path.write_bytes(data)
        result, is_acceptable = runner.run(recording, words, data if piped else b"")
        results[result] += 1
        if not is_acceptable:
            failures += 1
            print(f"case {case}, from {recording.original}: {result}: {shlex.join(words)}",
                  flush=True)
            if options.keep:
                shutil.copytree(recording.folder, options.keep / f"{options.seed}-{case}",
                                symlinks=True, dirs_exist_ok=True)
    for result, count in results.most_common():
        print(f"{count:6} {result}")
    return failures


def main() -> int:
    with tempfile.TemporaryDirectory(prefix="auxflow-mutate-") as scratch:
        return int(run_cases(parse_arguments(), Path(scratch)) > 0)


if __name__ == "__main__":
    sys.exit(main())
