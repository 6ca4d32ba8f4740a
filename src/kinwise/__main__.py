import sys

from kinwise.cli import main

sys.exit(main())
