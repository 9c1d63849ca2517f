"""The program that a worker replaces itself with. Any Python can parse this file, so an old one gets a clear error."""

import sys

if sys.version_info < (3, 8):  # noqa: UP036
    sys.exit("this is Python " + sys.version.split()[0] + ", but 3.8 or later is needed")

from shakedown.main import main

main(sys.argv[0])
