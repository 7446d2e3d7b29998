"""Builds the zips that Blender installs, with their wheels inside."""

import argparse
import importlib.util
import json
import re
import subprocess
import sys
import tomllib
import zipfile
from collections.abc import Sequence
from pathlib import Path

from environments import PINS, PYTHON_OF_BPY, ROOT, announce, prepare_blender

MANIFEST = "blender_manifest.toml"
BUNDLED = ("llvmlite", "numba", "scipy")  # NumPy is Blender's own, and a second one would break other add-ons.
WHEEL_TAGS = {
    "linux-x64": ("manylinux_2_28_x86_64", "manylinux_2_27_x86_64", "manylinux2014_x86_64"),
    "windows-x64": ("win_amd64",),
    "macos-arm64": ("macosx_12_0_arm64",),
}
FIRST_BLENDER_PAST = {"3.11": "5.1.0"}


def source_files(root: Path = ROOT) -> list[Path]:
    """The files of the pip package, and the licence."""
    settings = tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["setuptools"]
    unwanted = [".*", *settings["exclude-package-data"]["pliant"]]
    found = {
        file for pattern in ("*.py", "LICENSE", *settings["package-data"]["pliant"]) for file in root.glob(pattern)
    }
    return sorted(file for file in found if file.is_file() and not any(map(file.match, unwanted)))


def pinned_version(package: str, python: str) -> str:
    pin = re.search(rf'^{package}==([\w.]+)(; python_version == "{python}")?$', PINS.read_text(), re.MULTILINE)
    if pin is None:
        sys.exit(f"{PINS} gives no version of {package} for Python {python}. Add one.")
    return pin[1]


def wheel(package: str, platform: str, python: str, store: Path) -> Path:
    """The pinned wheel of `package`, downloaded unless `store` has it."""
    version, folder = pinned_version(package, python), store / f"{platform}-py{python}"
    pattern = f"{package}-{version}-*.whl"
    if not any(folder.glob(pattern)):
        command = [
            sys.executable,
            "-m",
            "pip",
            "download",
            "-q",
            "--no-deps",
            "--only-binary=:all:",
            f"--dest={folder}",
        ]
        command += [f"--python-version={python}", *(f"--platform={tag}" for tag in WHEEL_TAGS[platform])]
        if subprocess.run([*command, f"{package}=={version}"]).returncode:
            sys.exit(f"{package} {version} for {platform} could not be downloaded. pip's reason is above.")
    return min(folder.glob(pattern))


def write_zip(target: Path, platform: str, python: str, wheels: Sequence[Path], root: Path = ROOT) -> None:
    """One zip serves one Python: early Blenders ignore a wheel's Python tag, and would install the wrong one."""
    keys: dict[str, object] = {"platforms": [platform], "wheels": [f"./wheels/{file.name}" for file in wheels]}
    if python in FIRST_BLENDER_PAST:
        keys["blender_version_max"] = FIRST_BLENDER_PAST[python]
    added = "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.writestr(MANIFEST, added + (root / MANIFEST).read_text(encoding="utf-8"))
        for file in source_files(root):
            archive.write(file, file.relative_to(root))
        for file in wheels:
            archive.write(file, f"wheels/{file.name}", zipfile.ZIP_STORED)


def is_valid(target: Path) -> bool:
    """Whether Blender's own validator, from the bpy wheel, accepts the zip."""
    bpy = importlib.util.find_spec("bpy")
    home = Path(bpy.origin).parent if bpy and bpy.origin else prepare_blender(None).parents[1]
    validator = next(home.glob("**/bl_pkg/cli/blender_ext.py"))
    return subprocess.run([sys.executable, validator, "validate", target]).returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--platform", action="append", choices=WHEEL_TAGS, help="default: all")
    parser.add_argument("--python", action="append", choices=PYTHON_OF_BPY.values(), help="Blender's; default: both")
    parser.add_argument("--wheels", type=Path, default=ROOT / "wheels", help="where downloads are kept and reused")
    parser.add_argument("--out", type=Path, default=ROOT / "dist", help="where the zips go")
    options = parser.parse_args()
    version = tomllib.loads((ROOT / MANIFEST).read_text(encoding="utf-8"))["version"]
    options.out.mkdir(parents=True, exist_ok=True)
    for platform in options.platform or WHEEL_TAGS:
        for python in options.python or PYTHON_OF_BPY.values():
            target = options.out / f"pliant-{version}-{platform}-py{python}.zip"
            announce(f"Building {target}")
            write_zip(target, platform, python, [wheel(name, platform, python, options.wheels) for name in BUNDLED])
            if not is_valid(target):
                target.unlink()
                sys.exit(f"Blender would refuse {target.name}, for the reason above. Mend {MANIFEST}.")


if __name__ == "__main__":
    main()
