"""`python -m easyinput.eval`: `easyinput eval` under EasyRec's module name."""

import sys

from easyinput.cli import main

if __name__ == "__main__":
    sys.exit(main(["eval", *sys.argv[1:]]))
