"""What a training leaves to other processes and steps, and what it needs of the machine."""

import platform
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import torch

from gistline_core.inference.freed_memory import release_memory
from gistline_core.training import fit, run


def test_the_gpus_cache_is_emptied_before_and_after_a_training(trained, monkeypatch):
    events, launch = [], run.launch
    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: events.append("emptied"))
    monkeypatch.setattr(run, "launch", lambda *arguments: (events.append("launched"), launch(*arguments)))
    trained(max_steps=1)
    assert events == ["emptied", "launched", "emptied"]


def test_without_a_compiler_a_training_goes_on_uncompiled(trained, monkeypatch, caplog):
    monkeypatch.setenv("CXX", "not-installed")
    monkeypatch.setattr(fit, "STEPS_TO_REPAY_COMPILING", 1)
    assert trained(max_steps=1, compile=True, fast_path=False).record.steps == 1
    assert "train.compile needs a compiler" in caplog.text


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is asked")
def test_what_another_thread_has_freed_is_given_back():
    with ThreadPoolExecutor(1) as other_thread:
        blocks = other_thread.submit(lambda: [b"x" * 100_000 for _ in range(1000)]).result()
    del blocks[::2]  # those that remain keep the heap from shrinking by itself
    before = psutil.Process().memory_info().rss
    release_memory()
    assert before - psutil.Process().memory_info().rss > 30e6
