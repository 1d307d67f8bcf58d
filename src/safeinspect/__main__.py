"""`python -m safeinspect`."""

import sys

from safeinspect.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
