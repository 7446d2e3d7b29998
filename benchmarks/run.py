"""Runs the benchmark scripts of this folder one after another, each in a process of its own."""

import argparse
import ast
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import bpy
from harness import FIGURES_VARIABLE, blenders_pool, require_blenders_pool, run_and_exit, system_file
from llvmlite.binding import get_host_cpu_features, get_host_cpu_name

HERE = Path(__file__).resolve().parent
PAGE = HERE.parent / "docs" / "validation.md"
VECTORS = {"avx512f": "AVX-512", "avx2": "AVX2", "avx": "AVX", "sse2": "SSE2"}  # by LLVM's names, widest first


def vector_width() -> str:
    """The widest vector instructions that the processor offers the compiler."""
    if platform.machine().lower() in ("arm64", "aarch64"):
        return "NEON"
    features = get_host_cpu_features()
    return next((name for feature, name in VECTORS.items() if features.get(feature)), "no known vector instructions")


def conditions(threads: int) -> str:
    named = re.search(r"model name\s*: (.*)", system_file("/proc/cpuinfo"))
    processor = f"{named[1] if named else platform.processor()} ({get_host_cpu_name()}) with {vector_width()}"
    software = f"{threads} thread{'s' * (threads > 1)} of {blenders_pool()}; Blender {bpy.app.version_string}"
    return f"{platform.system()}, {os.cpu_count()} cores of {processor}; {software}"


def tables(entries: list[list[str]], where: str) -> str:
    """Markdown for what a script recorded through the harness."""
    peers = dict.fromkeys(f"; against {content[0]}" for kind, *content in entries if kind == "peer")
    lines = [f"({where}{''.join(peers)}.)"]
    for kind, *content in entries:
        if kind == "group":
            lines += ["", f"### {content[0]}", "", content[1]]
        elif kind == "row":
            if not lines[-1].startswith("|"):
                lines += ["", "| Figure | Measured | Target |", "|---|---|---|"]
            lines.append(f"| {' | '.join(content)} |")
    return "\n".join(lines)


def write_section(script: Path, text: str) -> None:
    """Replace what stands between a script's two marks in the manual."""
    summary = (ast.get_docstring(ast.parse(script.read_text(encoding="utf-8"))) or "").splitlines()[0]
    mark = f"<!-- {script.stem} -->\n"
    before, _, after = PAGE.read_text(encoding="utf-8").split(mark)
    PAGE.write_text(mark.join([before, f"{summary}\n{text}\n\n", after]), encoding="utf-8")


def main() -> int:
    scripts = {file.stem: file for file in sorted(HERE.glob("[!_]*.py")) if file.stem not in ("run", "harness")}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: all of {', '.join(scripts)}")
    parser.add_argument("--threads", type=int, default=2, help="Pliant's threads; the peers keep theirs (default: 2)")
    parser.add_argument("--write", action="store_true", help="put the figures and plots in docs/validation.md")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in scripts]:
        parser.error(f"there is no benchmark {unknown[0]!r}. Choose from {', '.join(scripts)}.")

    require_blenders_pool()
    where = conditions(options.threads)
    print(where)
    failed = []
    for name in options.names or scripts:
        print(f"\n## {name}", flush=True)
        start = time.perf_counter()
        with tempfile.TemporaryDirectory() as folder:
            record = Path(folder, "figures.jsonl")
            environment = os.environ | {"NUMBA_NUM_THREADS": str(options.threads)}
            environment |= {FIGURES_VARIABLE: str(record)} if options.write else {}
            if subprocess.run([sys.executable, scripts[name]], env=environment).returncode:
                failed.append(name)
            elif record.is_file():
                entries = [json.loads(line) for line in record.read_text(encoding="utf-8").splitlines()]
                write_section(scripts[name], tables(entries, where))
        print(f"({time.perf_counter() - start:.0f} s)", flush=True)
    if failed:
        print(f"\nThese stopped with an error: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    run_and_exit(main)
