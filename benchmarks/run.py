"""Runs the benchmark scripts of this folder one after another, each in a process of its own."""

import argparse
import ast
import os
import platform
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import FIGURES_VARIABLE

HERE = Path(__file__).resolve().parent
PAGE = HERE.parent / "docs" / "validation.md"


def machine(threads: int) -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.is_file() else None
    processor = named[1] if named else platform.processor()
    return f"{platform.system()}, {os.cpu_count()} cores of {processor}, {threads} threads"


def write_section(script: Path, rows: str, where: str) -> None:
    """Replace what stands between a script's two marks in the manual."""
    summary = (ast.get_docstring(ast.parse(script.read_text(encoding="utf-8"))) or "").splitlines()[0]
    table = f"{summary}\n({where}.)\n\n| Figure | Measured | Target |\n|---|---|---|\n{rows}"
    mark = f"<!-- {script.stem} -->\n"
    before, _, after = PAGE.read_text(encoding="utf-8").split(mark)
    PAGE.write_text(mark.join([before, f"{table}\n", after]), encoding="utf-8")


def main() -> int:
    scripts = {file.stem: file for file in sorted(HERE.glob("[!_]*.py")) if file.stem not in ("run", "harness")}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: all of {', '.join(scripts)}")
    parser.add_argument("--threads", type=int, default=2, help="Pliant's threads; the peers use two (default: 2)")
    parser.add_argument("--write", action="store_true", help="put the figures and plots in docs/validation.md")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in scripts]:
        parser.error(f"there is no benchmark {unknown[0]!r}. Choose from {', '.join(scripts)}.")

    where = machine(options.threads)
    print(where)
    failed = []
    for name in options.names or scripts:
        print(f"\n## {name}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            rows = Path(folder, "rows.md")
            environment = os.environ | {"NUMBA_NUM_THREADS": str(options.threads)}
            environment |= {FIGURES_VARIABLE: str(rows)} if options.write else {}
            if subprocess.run([sys.executable, scripts[name]], env=environment).returncode:
                failed.append(name)
            elif rows.is_file():
                write_section(scripts[name], rows.read_text(encoding="utf-8"), where)
    if failed:
        print(f"\nThese stopped with an error: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
