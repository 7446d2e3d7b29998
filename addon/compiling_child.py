"""The script that `compiling` runs in a plain Python."""

import json
import sys
from importlib import import_module, util
from pathlib import Path
from types import ModuleType


def main(package: str, root: str, path: list[str], modules: list[str]) -> None:
    """Load the package under the name that it has in Blender, which cached kernels depend on, and warm it up."""
    sys.path[:] = path
    parts = package.split(".")
    for depth in range(1, len(parts)):
        parent = ModuleType(".".join(parts[:depth]))
        parent.__path__ = []
        sys.modules[parent.__name__] = parent
    spec = util.spec_from_file_location(package, Path(root) / "__init__.py", submodule_search_locations=[root])
    assert spec is not None and spec.loader is not None
    sys.modules[package] = util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[package])
    for name in modules:
        import_module(f"{package}.addon.warm.{name}").warm()


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
