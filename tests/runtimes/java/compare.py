"""compare.py OURS AGENTS: checks folded stacks against those that the JVMTI agent named.

The agent names only the outermost method of each compiled frame. A stack of its agrees if one of
ours has those methods in the same order. Prints how many samples agree and differ, and then the
stacks that differ.
"""

import re
import sys

METHOD = re.compile(r"[\w$]+(\.[\w$<>]+)+\(.*\)")
# HotSpot does not tell an agent which of these some code is, so the agent has one name for all.
INTRINSIC = re.compile(r"(?<=^java\.lang\.invoke\.MethodHandle\.)(invokeBasic|linkTo\w+)\(.*")


def read_methods(path):
    with open(path, encoding="utf-8") as lines:
        for line in lines:
            stack, samples = line.rsplit(" ", 1)
            yield [name for name in stack.split(";") if METHOD.fullmatch(name)], int(samples)


def has_in_order(ours, methods):
    rest = iter(ours)
    return all(method in rest for method in methods)


def main():
    ours = [
        [INTRINSIC.sub("<intrinsic>(...)", method) for method in methods]
        for methods, _ in read_methods(sys.argv[1])
    ]
    agreeing, differing = 0, []
    for methods, samples in read_methods(sys.argv[2]):
        if not any(has_in_order(stack, methods) for stack in ours):
            differing += [methods] * samples
        elif methods:
            agreeing += samples
    print(agreeing, len(differing))
    for methods in differing:
        print(";".join(methods))


main()
