"""Worker processes that read a shard each, and talk to the test over loopback in lines of JSON."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import traceback
from pathlib import Path

COUNT, PATIENCE_SECONDS = 4, 300


@contextlib.contextmanager
def started():
    """Gives `run(count, **order)`, with which `count` workers do `_read` at the same time."""
    with socket.create_server(("127.0.0.1", 0)) as server, contextlib.ExitStack() as stack:
        server.settimeout(PATIENCE_SECONDS)
        command = [sys.executable, "-m", __name__, str(server.getsockname()[1])]
        process = subprocess.Popen(command, cwd=Path(__file__).parents[2], start_new_session=True)
        stack.callback(process.wait, PATIENCE_SECONDS)
        stack.callback(os.killpg, process.pid, signal.SIGKILL)
        lines = []
        for _ in range(COUNT):
            connection = stack.enter_context(server.accept()[0])
            connection.settimeout(PATIENCE_SECONDS)
            lines.append(stack.enter_context(connection.makefile("rw")))

        def run(count, **order):
            for index, line in enumerate(lines[:count]):
                print(json.dumps(order | {"shard": [index, count]}, default=str), file=line, flush=True)
            answers = [json.loads(line.readline()) for line in lines[:count]]
            assert not [answer["error"] for answer in answers if "error" in answer]
            assert len({answer["process"] for answer in answers} - {os.getpid()}) == count
            return [answer["batches"] for answer in answers]

        yield run


def _read(config, mode, shard, split_bytes=None, as_dataset=False):
    import pytest

    import easyinput
    from tests.support import flatten

    with pytest.MonkeyPatch.context() as patch:
        for module in ("reading.splits", "formats.text.file", "formats.tfrecord.file") if split_bytes else ():
            patch.setattr(f"easyinput.{module}.SPLIT_BYTES", split_bytes)
        pipe = easyinput.Pipeline.from_file(config)
        return [flatten(batch) for batch in (pipe.dataset if as_dataset else pipe.batches)(mode, shard=shard)]


def _serve(port):
    with socket.create_connection(("127.0.0.1", port)) as connection, connection.makefile("rw") as line:
        for order in map(json.loads, line):
            try:
                answer = {"batches": _read(**order | {"shard": tuple(order["shard"])})}
            except Exception:
                answer = {"error": traceback.format_exc()}
            print(json.dumps(answer | {"process": os.getpid()}), file=line, flush=True)


if __name__ == "__main__":
    # Forked, so that TensorFlow is imported once. Its runtime starts only in the workers.
    import easyinput.pipeline  # noqa: F401

    for _ in range(COUNT - 1):
        if not os.fork():
            break
    _serve(int(sys.argv[1]))
