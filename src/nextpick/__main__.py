import sys

from nextpick.cli import program

sys.exit(program())
