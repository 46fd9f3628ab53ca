"""`python -m easyinput`: the same as the `easyinput` command."""

import sys

from easyinput.cli import main

if __name__ == "__main__":
    sys.exit(main())
