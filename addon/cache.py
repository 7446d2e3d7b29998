"""A bake's folder on disk: `pliant_cache/<name of the .blend>/<bake>/`."""

import json
import os
import re
import secrets
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import IO, Any

import numpy as np

from ..solvers.errors import PliantError
from ..solvers.protocol import State

CACHE_VERSION = 1
ROOT = "pliant_cache"
MANIFEST = "pliant_bake.json"
CHECKPOINT = "checkpoint.npz"
_PARTIAL = ".partial"
_STEM = re.compile(r"\d{3,}_[A-Za-z0-9]*")
_AFTER_STEM = r"(_[a-z]+)?(_\d+)?\.[a-z0-9]+"


@dataclass
class Manifest:
    """`stems` gives, for the start of each output's file names, the name of its object at the time."""

    version: int = CACHE_VERSION
    first_frame: int = 1
    frames: int = 0
    fingerprint: str = ""
    stems: dict[str, str] = field(default_factory=dict)

    @property
    def last_frame(self) -> int:
        return self.first_frame + self.frames - 1


def home(blend: Path) -> Path:
    """The folder that holds the bakes of a .blend."""
    return blend.parent / ROOT / blend.stem


def stem(index: int, name: str) -> str:
    """The number makes it unique; the letters of the name only help people."""
    return f"{index:03d}_{re.sub('[^A-Za-z0-9]', '', name)[:24]}"


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as fault:
        raise PliantError(
            f'The cache "{folder}" cannot be written: {fault.strerror or fault}. '
            "Make room on the disk, or save the file in a folder that you can write to."
        ) from fault


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Write a file so that it is whole or as it was, wherever the process is killed."""
    partial = path.with_name(path.name + _PARTIAL)
    with partial.open("wb") as file:
        yield file
    os.replace(partial, path)


class Folder:
    """Every bake gets a new one, since Blender goes on playing a file that was rewritten within a second."""

    def __init__(self, path: Path, manifest: Manifest) -> None:
        self.path = path
        self.manifest = manifest

    @classmethod
    def create(cls, parent: Path, manifest: Manifest) -> "Folder":
        folder = cls(parent / f"bake_{secrets.token_hex(4)}", manifest)
        with writing(parent):
            folder.path.mkdir(parents=True)
            folder.save_manifest()
        return folder

    @classmethod
    def open(cls, path: Path) -> "Folder | None":
        """None unless a Pliant that this one can read wrote it."""
        try:
            manifest = Manifest(**json.loads((path / MANIFEST).read_bytes()))
        except (OSError, ValueError, TypeError):
            return None
        blank = Manifest()
        well_typed = all(type(value) is type(getattr(blank, name)) for name, value in vars(manifest).items())
        if not well_typed or manifest.version > CACHE_VERSION or not all(map(_STEM.fullmatch, manifest.stems)):
            return None
        return cls(path, manifest)

    def save_manifest(self) -> None:
        with replacing(self.path / MANIFEST) as file:
            file.write(json.dumps(asdict(self.manifest), indent=1).encode())

    def save_checkpoint(self, state: State) -> None:
        arrays: dict[str, Any] = state
        with replacing(self.path / CHECKPOINT) as file:
            np.savez(file, **arrays)

    def checkpoint(self) -> State | None:
        try:
            with np.load(self.path / CHECKPOINT, allow_pickle=False) as arrays:
                return dict(arrays)
        except (OSError, ValueError, EOFError, zipfile.BadZipFile):
            return None

    def files(self) -> list[Path]:
        """Those that Pliant wrote, with the manifest last."""
        names = [re.escape(CHECKPOINT), re.escape(MANIFEST), *(stem + _AFTER_STEM for stem in self.manifest.stems)]
        ours = re.compile(f"({'|'.join(names)})({re.escape(_PARTIAL)})?")
        found = [file for file in self.path.iterdir() if ours.fullmatch(file.name) and file.is_file()]
        return sorted(found, key=lambda file: file.name == MANIFEST)

    def size(self) -> int:
        """In bytes."""
        return sum(file.stat().st_size for file in self.files())

    def delete(self) -> None:
        """Remove our files, and then the folders that this leaves empty."""
        with suppress(OSError):
            for file in self.files():
                file.unlink()
            for folder in (self.path, *self.path.parents[:2]):
                folder.rmdir()

    def copy_into(self, parent: Path) -> "Folder":
        """By hard links where the disk has them, which take neither time nor space."""
        twin = Folder(parent / self.path.name, self.manifest)
        with writing(parent):
            twin.path.mkdir(parents=True, exist_ok=True)
            if twin.path.samefile(self.path):
                return twin
            for file in self.files():
                target = twin.path / file.name
                target.unlink(missing_ok=True)
                try:
                    os.link(file, target)
                except OSError:
                    shutil.copyfile(file, target)
        return twin
