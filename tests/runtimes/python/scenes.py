"""scenes.py SCENE SECONDS: uses so much CPU time in one of the ways below."""
import asyncio
import ctypes
import os
import sys
import threading
import time

native = ctypes.CDLL("./native.so")


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(20_000):
            pass


def left(count):
    native.native_left(count)


def right(count):
    native.native_right(count)


def alternate(seconds):
    """Each turn takes about 0.1 ms."""
    start = time.thread_time()
    left(ctypes.c_long(10_000_000))
    count = ctypes.c_long(int(10_000_000 * 1e-4 / (time.thread_time() - start)))
    while time.thread_time() < start + seconds:
        for _ in range(100):
            left(count)
            right(count)


def in_generator(seconds):
    for _ in range(10):
        yield spin(seconds / 10)


def generators(seconds):
    list(in_generator(seconds))


async def inner_task(seconds):
    for _ in range(10):
        await asyncio.sleep(0)
        spin(seconds / 10)


async def outer_task(seconds):
    await inner_task(seconds)


def tasks(seconds):
    asyncio.run(outer_task(seconds))


def callbacks(seconds):
    def called_back():
        spin(seconds)

    native.native_calls_back(ctypes.CFUNCTYPE(None)(called_back))


def in_thread(seconds):
    spin(seconds)


def threads(seconds):
    """The busy one is the last in the interpreter's list, behind hundreds that wait."""
    go, done = threading.Event(), threading.Event()
    threading.stack_size(1 << 18)
    busy = threading.Thread(target=lambda: go.wait() and in_thread(seconds))
    busy.start()
    for _ in range(300):
        threading.Thread(target=done.wait).start()
    go.set()
    busy.join()
    done.set()


def in_child(seconds):
    spin(seconds)


def forks(seconds):
    if os.fork() == 0:
        in_child(seconds)
        os._exit(0)
    os.wait()


def größe_函数(seconds):
    spin(seconds)


def mixed(seconds):
    for scene in generators, tasks, callbacks, threads, forks, größe_函数:
        scene(seconds / 6)


def reuse(seconds):
    """Each function is freed before the next is made, which then gets its addresses."""
    end = time.thread_time() + seconds
    count = ctypes.c_long(1_000_000)
    while time.thread_time() < end:
        for name, side in ("made_one", "left"), ("made_two", "right"):
            names = {"call": getattr(native, "native_" + side), "count": count}
            exec("def %s():\n call(count)\n%s()" % (name, name), names)
            names.clear()


def twins(seconds):
    """The same, for one function in two files whose long paths differ only at the start."""
    end = time.thread_time() + seconds
    count = ctypes.c_long(1_000_000)
    while time.thread_time() < end:
        for side in "left", "right":
            names = {"call": getattr(native, "native_" + side), "count": count}
            path = "/%s/%s/twin.py" % (side[0], "folder" * 20)
            exec(compile("def twin():\n call(count)\ntwin()", path, "exec"), names)
            del path
            names.clear()


def edited(seconds):
    """One function is compiled again and again, with its loop on each of the lines 5 to 12."""
    for line in range(5, 13):
        names = {}
        text = "def loop(n):" + "\n" * (line - 1) + " for i in range(n): n += i\n"
        exec(compile(text, "/edited.py", "exec"), names)
        end = time.thread_time() + seconds / 8
        while time.thread_time() < end:
            names["loop"](20000)
        names.clear()


def deep(seconds, levels=700):
    return deep(seconds, levels - 1) if levels else spin(seconds)


globals()[sys.argv[1]](float(sys.argv[2]))
