"""A watchdog script, `python guard.py PID`: kills that process once its own standard input ends.

The command holds the other end of that pipe, and every operating system closes it when the command dies, whatever
the cause. A killed command therefore leaves no Blender running, not even one that hangs.
"""

import os
import sys

if __name__ == "__main__":
    sys.stdin.buffer.read()
    os.kill(int(sys.argv[1]), 9)  # SIGKILL, which has no name on Windows but ends the process there too
