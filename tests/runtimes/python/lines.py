"""Prints code objects' tables of lines, each with Python's own answer for every instruction."""
import argparse
import asyncio.base_events
import dis
import sys


def walk(code):
    yield code
    for constant in code.co_consts:
        if hasattr(constant, "co_code"):
            yield from walk(constant)


def answers(code):
    if hasattr(code, "co_lines"):
        return [(at, line) for start, end, line in code.co_lines() if line for at in (start, end - 2)]
    return [(at, line) for at, line in dis.findlinestarts(code) if at < len(code.co_code)]


for module in argparse, asyncio.base_events:
    for code in walk(module.__loader__.get_code(module.__name__)):
        table = code.co_linetable if sys.version_info >= (3, 10) else code.co_lnotab
        pairs = ["%d:%d" % pair for pair in answers(code)]
        print(sys.version_info[1], code.co_firstlineno, "x" + table.hex(), *pairs)
