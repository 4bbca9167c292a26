import os
import stat

import pytest
from cases import small

import nextpick
from nextpick.storage.atomic import new_folder, replacing


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture(autouse=True)
def generous_umask():
    before = os.umask(0)
    yield
    os.umask(before)


@pytest.mark.parametrize("name", ["m.nextpick", "lists.csv", "lists.jsonl", "lists.parquet"])
def test_a_new_file_is_private_and_a_replaced_one_keeps_its_mode(tmp_path, name):
    rec, path = nextpick.train(small(), "popular"), tmp_path / name

    def write():
        rec.save(path) if name == "m.nextpick" else nextpick.write_table(rec.recommend_all(), path)

    write()
    assert mode(path) == 0o600
    for chosen in 0o640, 0o444:
        path.chmod(chosen)
        write()
        assert mode(path) == chosen


def test_a_replaced_file_keeps_the_group_that_its_mode_speaks_of(tmp_path):
    (path := tmp_path / "m").touch()
    group = 4242 if os.geteuid() == 0 else max(os.getgroups())
    os.chown(path, -1, group)
    with replacing(path):
        pass
    assert path.stat().st_gid == group


def test_files_and_folders_are_private_while_they_are_written(tmp_path):
    with replacing(tmp_path / "report.html") as file, new_folder(tmp_path / "lists") as folder:
        assert (mode(file), mode(folder)) == (0o600, 0o700)
    assert (mode(tmp_path / "report.html"), mode(tmp_path / "lists")) == (0o600, 0o700)
