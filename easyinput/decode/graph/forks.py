"""A forked process inherits TensorFlow's thread pools without their threads, and would wait for them."""

from __future__ import annotations

import gc
import os

from easyinput.config.notices import warn_once
from easyinput.decode.graph.threads import can_keep_ops_on_a_thread

_users: set[int] = set()


def note_tensorflow_use(needs_pools: bool) -> None:
    """Warns in a process whose parent has run TensorFlow, unless this use can do without the pools."""
    if _users - {os.getpid()} and (needs_pools or not can_keep_ops_on_a_thread()):
        warn_once(
            "this process was forked after its parent had used TensorFlow, so reading may hang. Start workers"
            ' by spawning, as in DataLoader(..., multiprocessing_context="spawn").'
        )
    if not _users and hasattr(os, "register_at_fork"):
        # Collecting one of the parent's sessions would join its threads.
        os.register_at_fork(after_in_child=gc.freeze)
    _users.add(os.getpid())
