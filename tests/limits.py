import contextlib
import resource


@contextlib.contextmanager
def file_size_limit(size):
    """Writes fail as on a full disk, which a test cannot make."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
