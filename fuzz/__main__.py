import logging
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["edge"]):
    import edge.sar.readers.phoenix  # noqa: F401 (otherwise loaded later, without coverage)
    from fuzz.targets import TARGETS

if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
    sys.exit(f"Give one of {', '.join(TARGETS)}, then libFuzzer's flags, such as -max_total_time=60.")
logging.disable()
target = TARGETS[sys.argv[1]]
with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory() as corpus:
    for index, seed in enumerate(target.seeds):
        (Path(corpus) / str(index)).write_bytes(seed)
    flags = [
        f"-dict={Path(__file__).with_name('words.dict')}",
        "-timeout=5",
        "-rss_limit_mb=1024",
        *sys.argv[2:],
    ]
    atheris.Setup([sys.argv[0], *flags, corpus], lambda data: target.run(data, Path(scratch)))
    atheris.Fuzz()
