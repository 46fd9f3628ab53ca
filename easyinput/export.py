"""`python -m easyinput.export`: `easyinput export` under EasyRec's module name."""

import sys

from easyinput.cli import main

if __name__ == "__main__":
    sys.exit(main(["export", *sys.argv[1:]]))
