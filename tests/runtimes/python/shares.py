"""shares.py LOG: runs until it is ended, and keeps in LOG the share of `heavy` by its own clock."""
import os
import sys
import time


def spin(count):
    total = 0
    for number in range(count):
        total += number * number  # the hot line
    return total


def heavy():
    spin(61_000)


class Worker:
    def __init__(self):
        spin(19_000)


def light():
    Worker()


def main():
    in_heavy = in_all = 0.0
    for turn in range(10**9):
        start = time.thread_time()
        heavy()
        middle = time.thread_time()
        light()
        in_heavy += middle - start
        in_all += time.thread_time() - start
        if turn % 50 == 10:
            with open(sys.argv[1] + ".new", "w") as log:
                print(100 * in_heavy / in_all, file=log)
            os.rename(log.name, sys.argv[1])


main()
