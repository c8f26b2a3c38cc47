"""Uses a second of CPU in functions of its own."""
import time


def spin():
    end = time.process_time() + 1
    while time.process_time() < end:
        sum(i * i for i in range(10000))


def outer():
    spin()


outer()
