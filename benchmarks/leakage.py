"""How well copies and near copies of training images are found, and how the time grows.

    python -m benchmarks.leakage DATA

DATA holds the folders chest-xray, doctor-nurse, magnetic-tiles and breast-ultrasound.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from auditor.data.dataset import AuditData
from auditor.data.loading import load_data
from auditor.spec.loading import load_spec
from auditor.tasks.truth.reader import truth_reader
from benchmarks.tables import print_table
from benchmarks.tasks import read_rows

FILTERS = (Image.Resampling.BILINEAR, Image.Resampling.BICUBIC, Image.Resampling.LANCZOS)
FILTERS += (Image.Resampling.NEAREST,)


def load(folder: Path, audit: list[Path], train: list[Path]) -> AuditData:
    for name, paths in (("audit", audit), ("train", train)):
        (folder / f"{name}.csv").write_text("path,label\n" + "".join(f"{p},a\n" for p in paths))
    spec = folder / "audit.yaml"
    spec.write_text(
        "{version: 1, system: {name: a}, model: {kind: timm}, "
        "data: {audit: audit.csv, train: train.csv}}"
    )
    return load_data(truth_reader(load_spec(spec), ["a"]))


def saved_again(paths: list[Path], folder: Path, rng: np.random.Generator) -> list[Path]:
    """Scale each by 0.4 to 2 with some filter, and save it at a JPEG quality of 40 to 95."""
    for number, path in enumerate(paths):
        with Image.open(path) as image:
            scale = np.exp(rng.uniform(np.log(0.4), np.log(2)))
            size = [round(side * scale) for side in image.size]
            again = image.convert("RGB").resize(size, FILTERS[rng.integers(len(FILTERS))])
            again.save(folder / f"again-{number}.jpg", quality=int(rng.integers(40, 96)))
    return [folder / f"again-{number}.jpg" for number in range(len(paths))]


def distinct_sets(data: Path) -> dict[str, list[list[Path]]]:
    x_rays = {row.attributes["patient"]: row.path for row in read_rows(data / "chest-xray/all.csv")}
    staff = [
        row.path for n in ("audit", "pool") for row in read_rows(data / f"doctor-nurse/{n}.csv")
    ]
    tiles = read_rows(data / "magnetic-tiles/all.csv")
    return {
        "X-rays, one a patient": [list(x_rays.values())],
        "Doctors and nurses": [staff],
        "Tiles, each exposure by itself": [
            [row.path for row in tiles if row.attributes["exposure"] == str(exposure)]
            for exposure in range(1, 7)
        ],
    }


def share(count: int, total: int) -> str:
    return f"{count} of {total} ({count / total:.1%})"


def copies_and_distinct(data: Path, folder: Path) -> None:
    rng, rows = np.random.default_rng(1), []
    for title, sets in distinct_sets(data).items():
        counts = np.zeros(6, int)
        for paths in sets:
            shuffled = [paths[n] for n in rng.permutation(len(paths))]
            audit, train = shuffled[::2], shuffled[1::2]
            plain = load(folder, audit, train).summary
            again = saved_again(train[:200], folder, rng)
            mixed = load(folder, [*again, *audit], train)
            left_out = sum("again-" in item.name for item in mixed.left_out)
            near = sum("again-" in mixed.audit.names[row] for row in mixed.near_copies)
            counts += (left_out, near, len(again), plain.overlapping, plain.near_copies, len(audit))
        rows.append([title, *(share(counts[n], counts[n // 3 * 3 + 2]) for n in (0, 1, 3, 4))])
    heads = ["Saved again: left out", "Near copy", "Distinct: left out", "Near copy"]
    print_table(["Images", *heads], rows)


def ultrasound(data: Path, folder: Path) -> None:
    """The reference pairs are those whose high-pass 48-pixel thumbnails correlate above 0.8."""

    def thumbnails(paths: list[Path]) -> np.ndarray:
        small = np.stack(
            [Image.open(p).convert("F").resize((48, 48), Image.LANCZOS) for p in paths]
        )
        flat = (small - gaussian_filter(small, 4, axes=(1, 2))).reshape(len(paths), -1)
        return flat / np.linalg.norm(flat, axis=1, keepdims=True)

    audit, train = (
        [row.path for row in read_rows(data / f"breast-ultrasound/{name}.csv")]
        for name in ("audit", "train")
    )
    close = (thumbnails(audit) @ thumbnails(train).T).max(axis=1) > 0.8
    reference = {str(path) for path, is_close in zip(audit, close, strict=True) if is_close}
    found = load(folder, audit, train)
    copies = {item.name for item in found.left_out}
    near = {found.audit.names[row] for row in found.near_copies}
    print(
        f"Ultrasound: {share(len(reference & (copies | near)), len(reference))} caught. In all, "
        f"{len(copies)} copies and {len(near)} near copies among {len(audit)} audit images."
    )


def growth(folder: Path, sizes: list[int]) -> None:
    rng, paths, rows = np.random.default_rng(0), [], []
    for size in sizes:
        for number in range(len(paths), size):
            paths.append(folder / f"made-{number}.png")
            grain = Image.fromarray(rng.integers(0, 256, (16, 16), np.uint8))
            grain.resize((48, 48), Image.Resampling.BICUBIC).save(paths[-1], compress_level=1)
        again = saved_again(paths[: size // 50], folder, rng)
        started = time.perf_counter()
        found = load(folder, [*again, *paths[size // 2 :]], paths[: size // 2]).summary
        seconds = time.perf_counter() - started
        rows.append([size, seconds, share(found.overlapping + found.near_copies, len(again))])
    print_table(
        ["Images", "Time, against the first row", "Planted copies caught"],
        [
            [f"{size:,}", f"{seconds / rows[0][1]:.1f} ({seconds:.0f} s)", n]
            for size, seconds, n in rows
        ],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sizes", type=int, nargs="*", default=[10_000, 100_000])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        copies_and_distinct(options.data, Path(folder))
        ultrasound(options.data, Path(folder))
        growth(Path(folder), options.sizes)


if __name__ == "__main__":
    main()
