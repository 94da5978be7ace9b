"""What the benchmark measures. To add a section, write a function with @section."""

import shlex
from pathlib import Path
from typing import Callable

from measuring import DECODE, Bench, ratio, row, seconds

Section = Callable[[Bench], None]
SECTIONS: dict[str, Section] = {}

BRANCHES = "script --itrace=be"
CALLS = "script --call-trace"
STACKS = "script --itrace=i100usg"
MODES = {
    "decoding": DECODE,
    "branches": BRANCHES,
    "call traces": CALLS,
    "call stacks": STACKS,
    "period": "script --itrace=i1000i",
    "ipc": "script --itrace=b -F+ipc",
    "branch stacks": "script --itrace=l64i1us -F pid,ip,brstack",
    "inject": "inject --itrace=i100usle --strip -o /dev/null",
    "flamegraph": "flamegraph --folded",
    "latency": "latency",
    "coverage": "coverage --missing-sources",
    "timeline": "timeline --min-duration 1us -o -",
}
EXAMPLES = Path(__file__).resolve().parents[2] / "Documentation/examples"
COUNT_SYMBOLS = f"{BRANCHES} -s {shlex.quote(str(EXAMPLES / 'python/count-symbols.py'))}"


def section(function: Section) -> Section:
    """The function's name selects it, and its docstring is the heading."""
    SECTIONS[function.__name__] = function
    return function


@section
def machine(bench: Bench) -> None:
    """A whole machine: short processes at random addresses, and a kernel that patches itself"""
    for job in BRANCHES, CALLS, STACKS, DECODE:
        bench.compare([bench.workloads.machine()], job)


@section
def shapes(bench: Bench) -> None:
    """Each thing that makes a whole machine hard, alone, after one process without any"""
    recordings = bench.workloads.shapes()
    for job in BRANCHES, DECODE:
        bench.compare(recordings, job)


@section
def libipt(bench: Bench) -> None:
    """Decoding alone, against libipt's block decoder"""
    bench.compare(bench.workloads.long(), DECODE, rival="libipt")


@section
def decode(bench: Bench) -> None:
    """Decoding alone"""
    bench.compare(bench.workloads.usual(), DECODE)


@section
def branches(bench: Bench) -> None:
    """Every branch, printed"""
    bench.compare(bench.workloads.usual(), BRANCHES)


@section
def instructions(bench: Bench) -> None:
    """Every instruction, printed"""
    bench.compare(bench.workloads.short(), "script --insn-trace")


@section
def calls(bench: Bench) -> None:
    """Call traces"""
    bench.compare(bench.workloads.usual(), CALLS)


@section
def stacks(bench: Bench) -> None:
    """Sampled call stacks"""
    bench.compare(bench.workloads.usual(), STACKS)


@section
def length(bench: Bench) -> None:
    """A trace ten times as long, every branch printed"""
    recordings = bench.workloads.python(), bench.workloads.long_python()
    print(f"  {recordings[0].branches / 1e6:.1f} and {recordings[1].branches / 1e6:.1f} M branches")
    row("", "usual s", "long s", "ratio", "usual MiB", "long MiB", "ratio")
    for threads in sorted({1, bench.cpus}):
        usual, long = (bench.auxflow(recording, BRANCHES, threads) for recording in recordings)
        row(f"threads: {threads}", seconds(usual), seconds(long), ratio(long, usual),
            f"{usual.peak_mib:.0f}", f"{long.peak_mib:.0f}",
            f"{long.peak_mib / usual.peak_mib:.2f}x")


@section
def seek(bench: Bench) -> None:
    """1% of the long trace by --time, against decoding all of it"""
    recording = bench.workloads.long_python()
    samples = bench.auxflow_output(recording, "script --itrace=i100us --ns -F time").split()
    first, last = (float(sample.rstrip(":")) for sample in (samples[0], samples[-1]))
    span = ",".join(f"{first + share * (last - first):.9f}" for share in (0.545, 0.555))
    row("", "whole s", "slice s", "share")
    for job in DECODE, BRANCHES:
        whole = bench.auxflow(recording, job, bench.cpus)
        part = bench.auxflow(recording, f"{job} --time {span}", bench.cpus)
        row(job, seconds(whole), seconds(part), f"{part.seconds / whole.seconds:.1%}")


@section
def serial(bench: Bench) -> None:
    """Each mode's serial share of CPU time, as a mean, and the speed-up that it projects"""
    recordings = bench.workloads.long()
    row("", *(recording.name for recording in recordings), "mean", "8 cores", "64 cores")
    for name, job in MODES.items():
        runs = [bench.auxflow_stats(each, job, max(2, bench.cpus)) for each in recordings]
        shares = [float(run["serial_seconds"]) / float(run["total_seconds"]) for run in runs]
        mean = sum(shares) / len(shares)
        row(name, *(f"{share:.1%}" for share in (*shares, mean)),
            *(f"{1 / (mean + (1 - mean) / cores):.1f}x" for cores in (8, 64)))


@section
def shards(bench: Bench) -> None:
    """The CPU time of the last of 8 shards, from its checkpoint, against that of the whole run"""
    recordings = bench.workloads.long()
    for job in CALLS, "flamegraph --folded":
        print(f"  {job}")
        row("", "whole s", "writing s", "file KiB", "shard 8 s", "share")
        for recording in recordings:
            whole, writing, last = (
                bench.cpu_seconds(recording, bench.auxflow_command(recording, f"{job} {more}"))
                for more in ("", "--write-checkpoints checkpoints --shards 8",
                             "--checkpoints checkpoints --shard 8/8"))
            size = (recording.folder / "checkpoints").stat().st_size
            row(recording.name, f"{whole:.3f}", f"{writing:.3f}", f"{size / 1024:.0f}",
                f"{last:.3f}", f"{last / whole:.1%}")


@section
def dlfilter(bench: Bench) -> None:
    """A dlfilter that resolves both ends of each branch, with the fields of a timeline"""
    bench.compare(bench.workloads.usual(),
                  "script --ns --itrace=bep -F pid,tid,time,flags,ip,addr,sym,symoff,synth,dso,"
                  f"event,period --dlfilter {bench.build}/tests/crossings.so")


@section
def coverage(bench: Bench) -> None:
    """Coverage, against decoding alone (only threads-cyc and calls-long have their sources)"""
    recordings = [*bench.workloads.long(), bench.workloads.calls("calls-long", 10_000)]
    bench.against_decoding(recordings, "coverage")


@section
def profile(bench: Bench) -> None:
    """A profile and each export, against decoding alone, and their serial shares"""
    for recording in bench.workloads.long():
        rows = bench.auxflow_output(recording, "profile --csv --sort image --top 1").splitlines()
        image = shlex.quote(rows[1].split(",")[0])
        for form in "table", "callgrind", "pprof", f"bolt --dsos {image}", f"llvm --dsos {image}":
            job = f"profile --format {form}"
            bench.against_decoding([recording], job)
            stats = bench.auxflow_stats(recording, job, max(2, bench.cpus))
            row("serial", f"{float(stats['serial_seconds']) / float(stats['total_seconds']):.1%}")


@section
def flamegraph(bench: Bench) -> None:
    """A flame graph, against decoding alone"""
    bench.against_decoding(bench.workloads.long(), "flamegraph -o -")


@section
def inlined(bench: Bench) -> None:
    """Each report with inlined frames, against the same with --no-inline"""
    recordings = [*bench.workloads.long(), bench.workloads.calls("calls-long", 10_000)]
    for job in "flamegraph -o -", "latency", "timeline --min-duration 1us -o -":
        print(f"  {job}")
        row("", "without s", "with s", "ratio", "MiB")
        for recording in recordings:
            for threads in sorted({1, bench.cpus}):
                plain, full = bench.auxflow_in_turn(recording, [f"{job} --no-inline", job], threads)
                row(f"{recording.name}, threads: {threads}", seconds(plain), seconds(full),
                    ratio(full, plain), f"{full.peak_mib:.0f}")


@section
def timeline(bench: Bench) -> None:
    """A timeline of every call, against decoding alone"""
    for form in "perfetto", "json":
        bench.against_decoding(bench.workloads.long(), f"timeline --format {form} -o -")


@section
def table(bench: Bench) -> None:
    """A row of CSV for every call, against decoding alone"""
    bench.against_decoding(bench.workloads.long(), "calls")


@section
def diff(bench: Bench) -> None:
    """A recording compared with itself, against decoding it twice"""
    bench.against_decoding(bench.workloads.long(), "diff", inputs=2)


@section
def latency(bench: Bench) -> None:
    """Latencies, against decoding alone"""
    bench.against_decoding(bench.workloads.long(), "latency")


@section
def explain(bench: Bench) -> None:
    """latency --explain of a short function and of a long one, against decoding alone"""
    threads = bench.workloads.threads("threads-cyc-x5", 5)
    for recording, function in ((threads, "next_number"), (threads, "work"),
                                (bench.workloads.long_python(), "PyObject_GetAttr")):
        bench.against_decoding([recording], f"latency --function {function} --explain")


@section
def tail(bench: Bench) -> None:
    """The end of each thread, against decoding alone"""
    bench.against_decoding(bench.workloads.long(), "tail")


@section
def python(bench: Bench) -> None:
    """A Python script that counts samples by symbol"""
    bench.compare(bench.workloads.usual(), COUNT_SYMBOLS)


@section
def python_memory(bench: Bench) -> None:
    """The same script's peak memory, over ten times as many callbacks"""
    row("", "M callbacks", "s", "MiB")
    for recording in bench.workloads.python(), bench.workloads.long_python():
        total = bench.auxflow_output(recording, COUNT_SYMBOLS).split()[0]
        measured = bench.auxflow(recording, COUNT_SYMBOLS, bench.cpus)
        row(recording.name, f"{int(total) / 1e6:.2f}", seconds(measured),
            f"{measured.peak_mib:.0f}")


@section
def srcline(bench: Bench) -> None:
    """Every instruction with its source line"""
    bench.compare([bench.workloads.calls("calls", 300)], "script --insn-trace -F+srcline")


@section
def disasm(bench: Bench) -> None:
    """Every instruction, disassembled (perf needs to be 6.9 or later, built with capstone)"""
    if bench.dialect == "6.1":
        print("  Not measured: this perf has no disassembler. Name a newer one with PERF.")
        return
    bench.compare(bench.workloads.short()[:1], "script --insn-trace=disasm")


@section
def report(bench: Bench) -> None:
    """perf report of sampled call stacks, where the same perf shows auxflow's samples"""
    job = "report --stdio --itrace=i100usg"
    row("", "perf s", "1 thread s", "ratio", f"{bench.cpus} threads s", "ratio")
    for recording in bench.workloads.usual():
        theirs = bench.perf(recording, job)
        one, every = (bench.auxflow(recording, job, count, AUXFLOW_PERF=bench.perf_path)
                      for count in (1, bench.cpus))
        row(recording.name, seconds(theirs), seconds(one), ratio(theirs, one), seconds(every),
            ratio(theirs, every))


@section
def inject(bench: Bench) -> None:
    """Samples with branch stacks, written for AutoFDO"""
    bench.compare(bench.workloads.usual(), "inject --itrace=i100usle --strip -o injected.data")
