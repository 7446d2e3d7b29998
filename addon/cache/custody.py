"""`custody.json`: what must be known of a bake before it is cleared, and no .blend beside it can tell."""

import json
from contextlib import suppress
from dataclasses import dataclass, field

from . import cache_folder


@dataclass
class Custody:
    """A bake may have none, and then all is blank."""

    made_on: str = ""
    """The `leases.machine` that baked it."""
    dropped_by: str = ""
    """The name of the .blend in which it was freed or replaced."""
    played_by: list[str] = field(default_factory=list)
    """The paths of .blend files in other folders that were saved with it."""

    @classmethod
    def of(cls, folder: cache_folder.Folder) -> "Custody":
        with suppress(OSError, ValueError, TypeError, KeyError, RecursionError):
            stored = json.loads((folder.path / cache_folder.CUSTODY).read_bytes())
            return cls(str(stored["made_on"]), str(stored["dropped_by"]), list(map(str, stored["played_by"])))
        return cls()

    def save(self, folder: cache_folder.Folder) -> None:
        with suppress(OSError), cache_folder.replacing(folder.path / cache_folder.CUSTODY) as file:
            file.write(json.dumps(vars(self), indent=1).encode())
