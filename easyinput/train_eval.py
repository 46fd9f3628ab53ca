"""`python -m easyinput.train_eval`: `easyinput train` under EasyRec's module name."""

import sys

from easyinput.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
