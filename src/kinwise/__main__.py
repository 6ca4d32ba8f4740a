import sys

from kinwise.cli import program

sys.exit(program())
