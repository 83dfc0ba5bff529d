"""measure.py REQUEST_LOG LABEL COMMAND...: runs it, and prints its time, requests and the peak memory of its process tree.

Operations take 2 s and ask to be polled every second, so a longer silence between two requests is the client's own sleep.
"""

import pathlib
import subprocess
import sys
import time

LOG = pathlib.Path(sys.argv[1])
SHORTEST_SLEEP = 3


def tree_kib(pid):
    try:
        process = pathlib.Path(f"/proc/{pid}")
        status = dict(line.split(":", 1) for line in (process / "status").read_text().splitlines())
        children = [child for task in (process / "task").iterdir() for child in (task / "children").read_text().split()]
        return int(status.get("VmRSS", "0").split()[0]) + sum(map(tree_kib, children))
    except OSError:
        return 0


def requests():
    return len(LOG.read_text().splitlines()) if LOG.exists() else 0


before, start, peak = requests(), time.monotonic(), 0
seen, last_request, slept = before, None, 0
command = subprocess.Popen(sys.argv[3:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
while command.poll() is None:
    peak = max(peak, tree_kib(command.pid))
    if (count := requests()) > seen:
        silence = time.monotonic() - (last_request or time.monotonic())
        slept += silence if silence >= SHORTEST_SLEEP else 0
        seen, last_request = count, time.monotonic()
    time.sleep(0.05)
if command.returncode:
    sys.exit(f"{sys.argv[2]} failed with status {command.returncode}")
taken = time.monotonic() - start
print(f"{sys.argv[2]}: {taken:.1f} s ({slept:.1f} s asleep), {requests() - before} requests, {peak / 1024:.1f} MiB")
