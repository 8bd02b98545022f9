#!python
"""The wheel's `headrace` command: becomes the executable that lies inside the package."""

import importlib.util
import os
import signal
import sys

# Found, not imported: that would take longer than most commands.
package = importlib.util.find_spec("headrace")
if package is None or package.origin is None:
    sys.exit(f"headrace: {sys.executable} does not find the package that has this command")

# Python ignores these, and the executable would inherit that.
for number in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(number, signal.SIG_DFL)
os.execv(os.path.join(os.path.dirname(package.origin), "bin", "headrace"), sys.argv)
