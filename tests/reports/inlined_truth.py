"""Reads the address of each instruction that ran, and prints what addr2line makes of those in the
function "work" of the given program: folded stacks from that function on."""
import collections
import subprocess
import sys

counts = collections.Counter(int(line, 16) for line in sys.stdin)
addresses = [address for address in counts if address < 1 << 32]
answer = subprocess.run(["addr2line", "-a", "-f", "-i", "-e", sys.argv[1]], check=True, text=True,
                        input="\n".join(map(hex, addresses)), capture_output=True).stdout
stacks: collections.Counter[str] = collections.Counter()
for address, lines in zip(addresses, ("\n" + answer).split("\n0x")[1:]):
    host, *inlined = reversed(lines.splitlines()[1::2])
    if host.removesuffix(".cold") == "work":
        stacks[";".join(["work"] + [name + "_[i]" for name in inlined])] += counts[address]
for stack in sorted(stacks):
    print(stack, stacks[stack])
