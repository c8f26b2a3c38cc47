# CPython's frames, from a thread and through C.
# shellcheck shell=dash
# runtime: python

cat >app.py <<'END'
import _thread, time
def spin():
    for _ in range(1_500_000): pass
def in_thread():
    spin()
    done.release()
def key(_):
    spin()
def main():
    sorted([1], key=key)
    _thread.start_new_thread(in_thread, ())
    done.acquire()
done = _thread.allocate_lock()
done.acquire()
main()
END
operf -g --frequency=199 python3 -S app.py
