"""`python -m easyinput.predict`: `easyinput predict` under EasyRec's module name."""

import sys

from easyinput.cli import main

if __name__ == "__main__":
    sys.exit(main(["predict", *sys.argv[1:]]))
