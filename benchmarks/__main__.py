"""Run benchmarks and rewrite their sections of docs/benchmarks.md."""

import argparse
import fcntl
import os
import pkgutil
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

from benchmarks.harness import Table, Unavailable, hardware

HERE = Path(__file__).parent
INTRODUCTION = """# Benchmarks

`make bench` rewrites this page, and `ARGS='NAME ...'` picks sections. Those on
[real data](development.md#real-data) come first. Those that train take up to 25 CPU minutes each.
The machine is shared, and its times vary by up to half between runs.
"""
ON_REAL_DATA = (
    "counting_points",
    "counting_real",
    "calibrate_real",
    "sar_ships",
    "sar_mstar",
    "sar_unknown",
    "sar_feedback",
    "feedback_cifar",
    "simulator",
    "simulator_points",
    "points",
    "wire",
)


def sections_of(text: str) -> dict[str, str]:
    _, *pieces = re.split(r"^<!-- (\w+) -->\n", text, flags=re.MULTILINE)
    return {name: body.strip() for name, body in zip(pieces[::2], pieces[1::2], strict=True)}


def update(page: Path, sections: dict[str, str]) -> None:
    with page.open("a+", encoding="utf-8") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # benchmarks may run side by side
        file.seek(0)
        merged = sections_of(file.read()) | sections
        file.truncate(0)
        file.write(INTRODUCTION)
        if missing := [f"`{name}`" for name in known_names() if name not in merged]:
            file.write(f"\nThese have no figures yet: {', '.join(missing)}.\n")
        order = [name for name in ON_REAL_DATA if name in merged] + sorted(merged.keys() - ON_REAL_DATA)
        file.write("".join(f"\n<!-- {name} -->\n{merged[name]}\n" for name in order))


def known_names() -> list[str]:
    modules = [module.name for module in pkgutil.iter_modules([str(HERE)])]
    return [name.removeprefix("bench_") for name in modules if name.startswith("bench_")]


def measure(name: str) -> str:
    report = import_module(f"benchmarks.bench_{name}").run()
    parts = [part.markdown() if isinstance(part, Table) else part for part in report.parts]
    torch = sys.modules.get("torch")
    gpu = f", {torch.cuda.get_device_name()}" if torch and torch.cuda.is_initialized() else ""
    return "\n\n".join([f"## {report.title}", *parts, f"`python -m benchmarks {name}` on {hardware()}{gpu}."])


def record(name: str, page: Path) -> None:
    try:
        section = measure(name)
    except Unavailable as reason:
        print(f"Skipped {name}: {reason}", file=sys.stderr)
        return
    print(section, end="\n\n", flush=True)
    update(page, {name: section})


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command line does
    known = known_names()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(known)}; all by default")
    parser.add_argument("--page", type=Path, default=HERE.parent / "docs" / "benchmarks.md")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(known):
        parser.error(f"no benchmark named {', '.join(sorted(unknown))}")
    names = arguments.names or known
    if len(names) == 1:
        record(names[0], arguments.page)
        return
    # Each in a process of its own, so that none inherits another's heap and thread pools, or its crash.
    command = [sys.executable, "-m", "benchmarks", "--page", arguments.page]
    if failed := [name for name in names if subprocess.run([*command, name]).returncode]:
        sys.exit(f"These failed, and keep their old figures: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
