import errno
import os
import stat
import subprocess
import sys

import pytest

from easyinput.atomic import atomic_path
from easyinput.errors import ConfigError, DataError
from easyinput.reading.quarantine import _append
from easyinput.storage.outputs import output_path
from tests.limits import file_size_limit

pytestmark = pytest.mark.one_release


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("scheme", ["", "file://"])
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o444, 0o666], ids=oct)
def test_a_replaced_file_keeps_its_mode_and_a_link_to_it(tmp_path, mode, scheme):
    target = tmp_path / "target"
    target.write_text("old")
    target.chmod(mode)
    os.utime(target, (0, 0))
    (tmp_path / "link").symlink_to("target")
    with output_path(f"{scheme}{tmp_path}/link") as temporary:
        temporary.write_text("new")
        assert not mode_of(temporary.parent) & 0o077
    assert (target.read_text(), mode_of(target)) == ("new", mode)
    assert target.stat().st_mtime > 0
    assert (tmp_path / "link").is_symlink()
    assert sorted(os.listdir(tmp_path)) == ["link", "target"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_replaced_file_keeps_its_owner(tmp_path):
    target = tmp_path / "target"
    target.touch()
    os.chown(target, 1234, 5678)
    with atomic_path(target) as temporary:
        temporary.write_text("new")
    assert (target.stat().st_uid, target.stat().st_gid) == (1234, 5678)


def test_a_folder_keeps_the_mode_of_the_empty_one_and_a_new_file_gets_the_usual(tmp_path):
    (tmp_path / "folder").mkdir(mode=0o710)
    (tmp_path / "usual").touch()
    with atomic_path(tmp_path / "folder") as folder, atomic_path(tmp_path / ("n" * 255)) as file:
        folder.mkdir()
        file.touch()
    assert mode_of(tmp_path / "folder") == 0o710
    assert mode_of(tmp_path / ("n" * 255)) == mode_of(tmp_path / "usual")


def test_a_pipe_or_device_is_never_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with (
        pytest.raises(ConfigError, match="pipe exists, and is no regular file"),
        atomic_path(tmp_path / "pipe"),
    ):
        pass


def test_a_folder_that_refuses_is_told_by_the_outputs_name(tmp_path, monkeypatch):
    def refuse(path, mode=0):
        raise PermissionError(errno.EACCES, "Permission denied", str(path))

    # Root may write anywhere.
    monkeypatch.setattr(os, "mkdir", refuse)
    monkeypatch.chdir(tmp_path)
    for name in ("a.csv", "new/a.csv"):
        with (
            pytest.raises(DataError, match=f"^{name}: cannot be written: Permission denied"),
            atomic_path(name),
        ):
            pass


def test_a_failed_read_is_not_taken_for_a_failed_write(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"), atomic_path(tmp_path / "new/deep/out"):
        (tmp_path / "absent").read_text()
    assert not os.listdir(tmp_path)


def test_what_a_killed_writer_left_is_removed_and_what_a_live_one_holds_is_not(tmp_path):
    program = (
        "import sys; from easyinput.atomic import atomic_path\n"
        "with atomic_path(sys.argv[1]) as path: path.write_text('half'); print(flush=True); input()"
    )

    def write():
        with atomic_path(tmp_path / "out[1]") as temporary:
            temporary.write_text("whole")

    command = [sys.executable, "-c", program, tmp_path / "out[1]"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        write()
        assert [path.read_text() for path in tmp_path.glob(".*/output")] == ["half"]
        writer.kill()
    write()
    assert os.listdir(tmp_path) == ["out[1]"]


def test_a_failed_append_to_the_quarantine_leaves_no_half_line(tmp_path):
    _append(tmp_path / "skipped", b"first\n")
    with pytest.raises(OSError, match="too large"), file_size_limit(10):
        _append(tmp_path / "skipped", b"the second\n")
    assert (tmp_path / "skipped").read_bytes() == b"first\n"
