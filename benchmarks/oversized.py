"""Times the refusal of oversized inputs by the command line, under a cap on memory.

    python benchmarks/oversized.py

Exits 1 if any case is not refused for its size within 5 seconds and 2 GB of address space.
"""

import resource
import struct
import subprocess
import sys
import tempfile
import time
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

import pyarrow
import pyarrow.parquet
from PIL import Image

SECONDS = 5
MEMORY = 2 * 2**30
HEAD = "version: 1\nsystem: {name: Test}\n"
TIMM = "model: {kind: timm, name: resnet18, weights: one.csv, classes: [a, b]}\n"
SPEC = HEAD + TIMM + "data: {audit: one.csv}\n"
DATA = HEAD + TIMM + "data: {audit: big}\n"
IMAGES = HEAD + TIMM + "data: {audit: .}\n"

Write = Callable[[Path], object]


def text(make: Callable[[], str]) -> Write:
    return lambda file: file.write_text(make(), encoding="utf-8")


def zeros(file: Path) -> None:
    with file.open("wb") as handle:
        handle.truncate(4 * 2**30)


def aliases() -> str:
    levels = (f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(12))
    return "a0: &a0 [x]\n" + "".join(levels)


def workbook(file: Path) -> None:
    with (
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/worksheets/sheet1.xml", "w") as sheet,
    ):
        for _ in range(1024):
            sheet.write(b" " * 2**20)


def parquet(file: Path) -> None:
    columns = {name: pyarrow.repeat("a", 5_000_000) for name in ("path", "label")}
    pyarrow.parquet.write_table(pyarrow.table(columns), file)


def in_class_folder(write: Write) -> Write:
    def place(file: Path) -> None:
        (file.parent / "a").mkdir()
        write(file.parent / "a" / "1.png")

    return place


def huge_png(file: Path) -> None:
    """A small file whose header states 60,000 pixels a side."""
    Image.new("1", (8, 8)).save(file)
    content = bytearray(file.read_bytes())
    content[16:24] = struct.pack(">II", 60_000, 60_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    file.write_bytes(content)


ROWS = text(lambda: "path,label\n" + "one.png,a\n" * 20_000_000)
# Each spec names the file `big`. With no spec, that file is the spec.
CASES: dict[str, tuple[str | None, Write]] = {
    "spec of 4 GB": (None, zeros),
    "spec nested 100,000 deep": (None, text(lambda: "a: " + "[" * 100_000 + "]" * 100_000)),
    "spec of 600,000 values": (None, text(lambda: "a: [" + "x, " * 600_000 + "]")),
    "spec of 9^12 aliases": (None, text(aliases)),
    "policy of 9^12 aliases": (SPEC + "policy: big\n", text(aliases)),
    "table of 4 GB": (DATA, zeros),
    "table of 20 million rows": (DATA, ROWS),
    "table of 100,000 columns": (DATA, text(lambda: "path,label" + ",x" * 100_000 + "\na,a\n")),
    "table of 50 million cells": (DATA, text(lambda: ("path" + ",1" * 1000 + "\n") * 50_000)),
    "table with a line of 200 MB": (DATA, text(lambda: "path,label\n" + "x" * 200 * 2**20)),
    "the same with one wide character": (
        DATA,
        text(lambda: "path,label\r\n\N{ROCKET}" + "x" * 250 * 2**20),
    ),
    "JSON Lines of 5 million rows": (DATA, text(lambda: '{"path":"a","label":"a"}\n' * 5_000_000)),
    "workbook that unpacks to 1 GB": (DATA, workbook),
    "Parquet of 5 million rows": (DATA, parquet),
    "attribute of 2,000 groups": (
        DATA.replace("big", "big, attributes: [g]"),
        text(lambda: "path,label,g\n" + "".join(f"one.png,a,g{n % 2000}\n" for n in range(20_000))),
    ),
    "predictions of 20 million rows": (
        HEAD + "model: {kind: predictions, file: big}\ndata: {audit: one.csv}\n",
        ROWS,
    ),
    "checked labels of 4 GB": (SPEC + "groups: {checked_labels: big}\n", zeros),
    "vocabulary of 4 GB": (SPEC + "search: {vocabulary_file: big}\n", zeros),
    "only image has 3,600 million pixels": (IMAGES, in_class_folder(huge_png)),
    "only image has 4 GB": (IMAGES, in_class_folder(zeros)),
}


def cap_memory() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))


def is_refused(name: str, folder: Path) -> bool:
    spec, write = CASES[name]
    Image.new("RGB", (8, 8)).save(folder / "one.png")
    (folder / "one.csv").write_text("path,label\none.png,a\n", encoding="utf-8")
    (folder / "audit.yaml").write_text(spec or "", encoding="utf-8")
    write(folder / "big")
    if spec == IMAGES:
        (folder / "one.png").unlink()
    command = [sys.executable, "-m", "auditor", "run", "audit.yaml" if spec else "big", "--out=out"]
    started = time.perf_counter()
    done = subprocess.run(
        command, cwd=folder, preexec_fn=cap_memory, capture_output=True, text=True, check=False
    )
    seconds = time.perf_counter() - started
    good = done.returncode == 2 and seconds <= SECONDS and "limit" in done.stderr
    print(f"{name:38} exit {done.returncode}  {seconds:4.1f} s  {'ok' if good else done.stderr}")
    return good


def main() -> int:
    refused = 0
    for name in CASES:
        with tempfile.TemporaryDirectory() as folder:
            refused += is_refused(name, Path(folder))
    print(f"{refused} of {len(CASES)} refused within {SECONDS} s and {MEMORY // 2**30} GB")
    return int(refused < len(CASES))


if __name__ == "__main__":
    sys.exit(main())
