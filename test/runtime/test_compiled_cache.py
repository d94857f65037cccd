"""The cache of compiled loops after an upgrade, and where nothing can be written."""

import os
import shutil
import subprocess
import sys

import pytest

from depth_sr_ros import jit

LOOP = """
from depth_sr_ros.jit import compiled
from depth_sr_ros.between import GAIN

@compiled
def scaled(x):
    return GAIN * x
"""


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "depth_sr_ros"
    folder.mkdir()
    shutil.copy(jit.__file__, folder)
    sources = {"__init__": "", "loop": LOOP, "between": "from depth_sr_ros.gain import GAIN", "gain": "GAIN = 2"}
    for name, source in sources.items():
        (folder / f"{name}.py").write_text(source)
    return folder


def start(package, **environment):
    code = "from depth_sr_ros.loop import scaled; print(scaled(1))"
    environment = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"} | environment
    run = subprocess.run([sys.executable, "-Bc", code], cwd=package.parent, env=environment, capture_output=True)
    return int(run.stdout), run.stderr.decode()


def test_a_loop_is_compiled_once_and_again_when_a_constant_in_another_module_changes(package):
    assert "later starts reuse them" in start(package)[1]
    assert start(package) == (2, "")
    (package / "gain.py").write_text("GAIN = 3")
    assert start(package)[0] == 3


def test_without_a_cache_it_works_and_names_the_remedy(package):
    (package / "__pycache__").touch()  # a file in the folder's place stops root too
    answer, log = start(package, XDG_CACHE_HOME=str(package / "__pycache__"), HOME=str(package / "__pycache__"))
    assert answer == 2 and "NUMBA_CACHE_DIR" in log
