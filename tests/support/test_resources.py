"""A container of 2 GB and one core on a large host, as each version of control groups shows it."""

import os
from types import SimpleNamespace

import pytest

from nextpick.cli import program
from nextpick.kernels.pool import thread_count
from nextpick.support import resources

GB = 2**30
VERSION_2 = {
    "cpu.max": "100000 100000",
    "memory.max": 2 * GB,
    "memory.current": GB,
    "memory.stat": f"anon {GB // 2}\nactive_file {GB // 4}\ninactive_file {GB // 4}",
}
VERSION_1 = {
    "cpu/cpu.cfs_quota_us": 50_000,
    "cpu/cpu.cfs_period_us": 100_000,
    "memory/memory.limit_in_bytes": 2 * GB,
    "memory/memory.usage_in_bytes": GB,
    "memory/memory.stat": f"inactive_file 0\ntotal_inactive_file {GB // 2}",
}
NO_LIMITS = {
    "cpu.max": "max 100000",
    "memory.max": "max",
    "cpu/cpu.cfs_quota_us": -1,
    "cpu/cpu.cfs_period_us": 100_000,
    "memory/memory.limit_in_bytes": 2**63 - 4096,
}


def inside(group, files):
    return {f"{group}/{name}": text for name, text in files.items()}


@pytest.fixture
def contain(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=256 * GB))
    monkeypatch.setattr(resources, "GROUPS", tmp_path)
    monkeypatch.setattr(resources, "MEMBERSHIPS", tmp_path / "memberships")

    def arrange(memberships, files):
        for name, text in (files | {"memberships": memberships}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        resources.core_quota.cache_clear()

    yield arrange
    resources.core_quota.cache_clear()


@pytest.mark.parametrize(
    ("memberships", "files"),
    [
        ("0::/", VERSION_2),
        ("0::/pod/app", inside("pod", VERSION_2) | inside("pod/app", NO_LIMITS)),
        ("4:memory:/docker/1f\n2:cpu,cpuacct:/docker/1f\n0::/", VERSION_1),
    ],
)
def test_memory_and_threads_follow_the_container(contain, memberships, files):
    contain(memberships, files)
    assert (resources.available_memory(), thread_count()) == (1.5 * GB, 1)


def test_without_limits_they_follow_the_host(contain):
    contain("4:memory:/\n2:cpu:/\n0::/", NO_LIMITS)
    assert (resources.available_memory(), thread_count()) == (256 * GB, 64)


def test_a_command_tells_the_libraries_that_count_cores_by_themselves(contain, monkeypatch):
    contain("0::/", VERSION_2)
    monkeypatch.setattr(os, "environ", {"RAYON_NUM_THREADS": "3"})
    monkeypatch.setattr("nextpick.cli.main", lambda: 0)
    for process_wide in "gc.set_threshold", "gc.freeze", "signal.signal":
        monkeypatch.setattr(process_wide, lambda *_: None)
    program()
    assert os.environ == {"OMP_NUM_THREADS": "1", "RAYON_NUM_THREADS": "3"}
