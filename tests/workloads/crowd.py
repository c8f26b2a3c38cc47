"""crowd.py WORKERS SECONDS: forked workers take turns to sort and to encode, with short naps."""

import json
import os
import sys
import time


def serve(end):
    while time.monotonic() < end:
        rows = [{"id": i, "name": f"row {i * 7919 % 5003}"} for i in range(2000)]
        json.loads(json.dumps(sorted(rows, key=lambda row: row["name"])))
        time.sleep(0.02)


deadline = time.monotonic() + int(sys.argv[2])
for _ in range(int(sys.argv[1])):
    if not os.fork():
        serve(deadline)
        os._exit(0)
for _ in range(int(sys.argv[1])):
    os.wait()
