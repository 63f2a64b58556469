import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numba import njit
from numba.core.errors import TypingError

import blockggm.numerics.lanes
from blockggm.numerics.compiled import shaped


def test_other_programs_compile_as_before():
    # A generated function belongs to no module.
    namespace = {}
    exec("def mixed(x, y): return min(x, y, 2.0) + max([x, y]) * min(x, y)", namespace)
    assert njit(namespace["mixed"])(3.0, 4.0) == 14.0


def test_a_shaped_view_outlives_its_source_and_needs_it_contiguous():
    @njit
    def view_of_copy(values):
        return shaped(values.copy(), (2, 3, 2))

    np.testing.assert_array_equal(view_of_copy(np.arange(20.0)), np.arange(12).reshape(2, 3, 2))
    with pytest.raises(TypingError):
        njit(lambda values: shaped(values, (2,)))(np.arange(8.0)[::2])


CALLEE = """
from blockggm.numerics.compiled import inner_kernel
@inner_kernel
def answer(): return {}
"""
CALLER = """
from blockggm.callee import answer
from blockggm.numerics.compiled import kernel
@kernel
def ask(): return answer()
"""


@pytest.fixture
def package(tmp_path):
    """A copy of the package, with a kernel that calls one in another file."""
    copy = tmp_path / "blockggm"
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(blockggm.__file__).parent, copy, ignore=ignored)
    (copy / "callee.py").write_text(CALLEE.format(1))
    (copy / "caller.py").write_text(CALLER)
    return copy


def ask(package, **settings):
    """Return the kernel's answer in a new process, and whether it had to compile."""
    settings = os.environ | {"PYTHONPATH": str(package.parent), "NUMBA_CACHE_DIR": ""} | settings
    command = [sys.executable, "-B", "-c", "from blockggm.caller import ask; print(ask())"]
    done = subprocess.run(command, env=settings, capture_output=True, text=True, check=True)
    return int(done.stdout), "Compiling" in done.stderr


def test_an_upgrade_of_any_file_compiles_afresh(package):
    assert [ask(package), ask(package)] == [(1, True), (1, False)]
    (package / "callee.py").write_text(CALLEE.format(2))
    assert ask(package) == (2, True)


@pytest.mark.skipif(sys.platform == "win32", reason="its cache folder is not set this way")
def test_with_no_folder_for_the_cache_it_compiles_in_memory(package):
    # Permissions would not stop root. A file in the folder's place does.
    (blocked := package / "__pycache__").touch()
    assert ask(package, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == (1, True)
    assert not list(package.parent.rglob("*.nbi"))
