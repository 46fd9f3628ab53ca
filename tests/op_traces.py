"""TensorFlow notes the Python stack of each op that it adds to a graph, for its error messages.

Under pytest's deep stack that is a tenth of the time of a test that builds graphs.
"""

import inspect
import sys


def record(is_wanted):
    ops = sys.modules.get("tensorflow.python.framework.ops")
    if ops is None:
        return
    create = inspect.unwrap(ops._create_c_op)
    assert list(inspect.signature(create).parameters)[-1] == "extract_traceback"
    create.__defaults__ = (*create.__defaults__[:-1], is_wanted)
