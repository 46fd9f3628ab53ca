import contextlib
import signal
import time

import pytest

from easyinput.training.interrupts import orderly_ctrl_c, stop_if_interrupted

pytestmark = pytest.mark.one_release


def work_for_seconds():
    for _ in range(1000):
        time.sleep(0.01)


def test_ctrl_c_waits_for_the_end_of_the_batch():
    reached = []
    with pytest.raises(KeyboardInterrupt), orderly_ctrl_c(patience_seconds=600):
        signal.raise_signal(signal.SIGINT)
        reached.append("the end of the batch")
        stop_if_interrupted()
        reached.append("the next batch")
    assert reached == ["the end of the batch"]
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_other_work_is_interrupted_even_if_it_swallows_one_and_may_clean_up():
    reached = []
    with pytest.raises(KeyboardInterrupt), orderly_ctrl_c(patience_seconds=0.03):
        try:
            with contextlib.suppress(KeyboardInterrupt):
                signal.raise_signal(signal.SIGINT)
                work_for_seconds()
            work_for_seconds()
            reached.append("the end of the work")
        finally:
            time.sleep(0.1)
            reached.append("the end of the clean-up")
    assert reached == ["the end of the clean-up"]
