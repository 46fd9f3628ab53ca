import gc
import os

import numpy as np
import pytest

from easyinput import buffers

pytestmark = pytest.mark.one_release

SIZE = 7 << 20


@pytest.fixture(autouse=True, scope="module")
def no_garbage():
    """The arrays of earlier tests would otherwise fall idle at any moment."""
    gc.collect()


@pytest.fixture(autouse=True)
def nothing_idle():
    buffers._idle.clear()


@pytest.mark.parametrize("shape", [0, 5, (0, 3), (3, 7), (40_000, 3)])
def test_an_array_has_its_shape_and_is_aligned_for_tensorflow(shape):
    array = buffers.empty(shape, np.int64)
    assert array.shape == np.empty(shape).shape and array.flags.writeable and array.flags.c_contiguous
    assert array.size == 0 or array.ctypes.data % 64 == 0


@pytest.mark.parametrize("keep", [lambda a: a[10:].reshape(-1, 2).T, memoryview])
def test_memory_is_used_again_only_once_nothing_sees_it(keep):
    array = buffers.empty(SIZE, np.uint8)
    array[:] = 1
    address, kept = array.ctypes.data, keep(array)
    del array
    others = [buffers.empty(SIZE, np.uint8) for _ in range(4)]
    for other in others:
        other[:] = 2
    assert (np.asarray(kept) == 1).all()
    del kept, other, others
    assert address in [array.ctypes.data for array in [buffers.empty(SIZE, np.uint8) for _ in range(6)]]


def test_idle_memory_is_bounded():
    arrays = [buffers.empty(20 << 20, np.uint8) for _ in range(30)]
    arrays.clear()
    assert sum(size * len(rooms) for size, rooms in buffers._idle.items()) <= buffers._MOST_IDLE_BYTES


def test_a_new_array_takes_the_place_of_idle_ones_once_much_is_held():
    buffers.empty(SIZE, np.uint8)
    few = buffers.empty(2 * SIZE, np.uint8)
    assert sum(buffers._idle_bytes().values()) == SIZE
    many = [buffers.empty(len(few), np.uint8) for _ in range(20)]
    assert many and not any(buffers._idle_bytes().values())


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_does_not_write_into_its_parents_arrays():
    array = buffers.empty(SIZE, np.uint8)
    array[:] = 1
    if not (child := os.fork()):
        array[:] = 2
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    assert (array == 1).all()


@pytest.mark.parametrize(
    "view", [lambda a: a[1:], lambda a: a.T, lambda a: a[:0], lambda a: np.broadcast_to(a, a.shape)]
)
def test_the_address_of_any_view_is_that_of_its_first_value(view):
    array = view(np.zeros((4, 3)))
    assert buffers.address(array) == array.ctypes.data


@pytest.mark.parametrize("size", [2**60, 2**70])
def test_an_array_that_cannot_be_had_is_a_lack_of_memory(size):
    with pytest.raises(MemoryError, match="no room for an array"):
        buffers.empty(size, np.uint8)
