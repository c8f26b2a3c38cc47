"""nested.py SECONDS: works 18 frames deep, with short sleeps, for so much CPU time."""
import sys
import time


def work():
    return sum(number * number for number in range(20_000))


def nest(levels):
    return nest(levels - 1) if levels else work()


while time.process_time() < float(sys.argv[1]):
    for _ in range(5):
        nest(14)
    time.sleep(0.001)
