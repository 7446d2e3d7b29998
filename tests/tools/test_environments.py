import sys
from pathlib import Path

import pytest


def test_finds_a_python_of_the_version_asked_for(tool):
    environments = tool("environments")
    assert Path(environments.find_python("{}.{}".format(*sys.version_info))).samefile(sys.executable)
    assert environments.find_python("3.999") is None


def test_a_missing_system_library_is_named_with_its_cure(tool, tmp_path, monkeypatch):
    (tmp_path / "needy.py").write_text("import ctypes; ctypes.CDLL('libAbsent.so.6')")
    monkeypatch.chdir(tmp_path)
    cure = (
        r"(?s)libAbsent\.so\.6 is missing.*apt-get install .*libxkbcommon0" if sys.platform == "linux" else "libAbsent"
    )
    with pytest.raises(SystemExit, match=cure):
        tool("environments").require_modules(Path(sys.executable), ["needy"])
