"""Runs the benchmark scripts of this folder one after another, each in a process of its own."""

import argparse
import os
import platform
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent


def main() -> int:
    scripts = {file.stem: file for file in sorted(HERE.glob("[!_]*.py")) if file.stem not in ("run", "harness")}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: all of {', '.join(scripts)}")
    parser.add_argument("--threads", type=int, default=2, help="Pliant's threads; the peers use two (default: 2)")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in scripts]:
        parser.error(f"there is no benchmark {unknown[0]!r}. Choose from {', '.join(scripts)}.")

    print(f"{platform.platform()}, {os.cpu_count()} cores, {options.threads} threads")
    environment = {**os.environ, "NUMBA_NUM_THREADS": str(options.threads)}
    failed = []
    for name in options.names or scripts:
        print(f"\n## {name}", flush=True)
        if subprocess.run([sys.executable, scripts[name]], env=environment).returncode:
            failed.append(name)
    if failed:
        print(f"\nThese stopped with an error: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
