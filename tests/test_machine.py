"""Quotas, and the choice of a device."""

import math
import os
import subprocess
import sys

import pytest
import threadpoolctl

from acclimate.features.table import make_backbone
from acclimate.runtime import devices, machine


@pytest.fixture
def container(tmp_path, monkeypatch):
    """Makes this a host of 64 cores, with the given control groups."""

    def forget():
        machine.cpu_quota.cache_clear()
        machine.memory_quota.cache_clear()

    def enter(own, files):
        for name, text in {"own": own, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")
        forget()

    monkeypatch.setattr(machine, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(machine, "_GROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    yield enter
    forget()


VERSION_1 = "4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n2:cpuset:/\n1:name=systemd:/"


@pytest.mark.parametrize(
    "own, files, cores, memory",
    [
        ("0::/", {}, 64, math.inf),
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, 64, math.inf),
        ("0::/", {"cpu.max": "200000 100000", "memory.max": "2000"}, 2, 2000),
        ("0::/", {"cpu.max": "20000 100000"}, 1, math.inf),
        ("0::/a/b", {"a/cpu.max": "250000 100000", "a/b/cpu.max": "800000 100000", "a/b/memory.max": "5"}, 3, 5),
        (VERSION_1, {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64, math.inf),
        (VERSION_1, {"cpu/cpu.cfs_quota_us": "400", "cpu/cpu.cfs_period_us": "100"}, 4, math.inf),
        (VERSION_1, {"memory/docker/abc/memory.limit_in_bytes": "7000"}, 64, 7000),
    ],
)
def test_quotas_are_read(container, own, files, cores, memory):
    container(own, files)
    assert (machine.cores(), machine.memory_quota()) == (cores, memory)


@pytest.mark.parametrize("asked, expected", [("", 3), ("2", 2), ("2,1", 2), ("9", 3), ("0", 3), ("many", 3)])
def test_affinity_and_omp_num_threads_hold(container, monkeypatch, asked, expected):
    container("0::/", {})
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 5, 9})
    monkeypatch.setenv("OMP_NUM_THREADS", asked)
    assert machine.cores() == expected


@pytest.mark.parametrize("files, workers", [({"cpu.max": "200 100"}, 2), ({"memory.max": "1000000000"}, 4)])
@pytest.mark.parametrize("name", ["pixels", "dinov2-small"])
def test_embedding_keeps_to_the_quota(container, name, files, workers):
    container("0::/", files)
    with make_backbone(name).encoder("cpu", 1000) as encoder:
        assert encoder.workers == workers


def test_matrix_work_keeps_to_the_quota(container):
    def threads():
        return {pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas"}

    container("0::/", {"cpu.max": "100 100"})
    with threadpoolctl.threadpool_limits(2, "blas"):
        with devices.computing_on("cpu", 10):
            assert threads() == {1}
        assert threads() == {2}


def test_a_command_starts_no_more_threads_than_its_quota(monkeypatch):
    code = """
import sys, threadpoolctl
from acclimate.cli import main
from acclimate.runtime import machine
machine.cpu_quota, sys.argv = lambda: 0.5, ["acclimate", "backbones"]
try:
    main()
finally:
    assert {pool["num_threads"] for pool in threadpoolctl.threadpool_info()} == {1}
"""
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        monkeypatch.delenv(variable, raising=False)
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def test_an_unused_nvidia_card_is_mentioned_once(monkeypatch):
    monkeypatch.setattr(devices, "_has_nvidia_card", lambda: True)
    monkeypatch.setitem(sys.modules, "torch", None)
    devices._worth_asking_torch.cache_clear()
    with pytest.warns(UserWarning, match=r'NVIDIA card.*pip install "\.\[torch\]"') as caught:
        assert [devices.accelerator("auto") for _ in range(3)] == [None] * 3
    devices._worth_asking_torch.cache_clear()
    assert len(caught) == 1
