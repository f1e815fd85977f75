"""Train a ResNet-18 to find blond hair in CelebA as the SaMyNa paper does, and audit it at t*.

python examples/celeba/run.py CELEBA_FOLDER --out out/celeba
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "training"))

from paper_setup import parser_for, require, train_and_audit


def find(folder: Path, name: str) -> Path:
    """The authors publish Anno/, Eval/ and Img/. torchvision puts everything in one folder."""
    places = [folder / part / name for part in ("", "Anno", "Eval", "Img")]
    return next((place for place in places if place.exists()), places[0])


def lines_of(file: Path) -> list[list[str]]:
    return [line.split() for line in file.read_text(encoding="utf-8").splitlines() if line.strip()]


def main() -> None:
    holds = "list_attr_celeba.txt, list_eval_partition.txt and img_align_celeba/"
    arguments = parser_for(__file__, __doc__, holds).parse_args()
    attributes, partition, images = (
        require(find(arguments.folder, name))
        for name in ("list_attr_celeba.txt", "list_eval_partition.txt", "img_align_celeba")
    )
    if (images / images.name).is_dir():  # Unzipping into a folder of the same name leaves two.
        images /= images.name
    # The first line counts the images, and the second names every column but the file's.
    _, names, *lines = lines_of(attributes)
    blond, splits = names.index("Blond_Hair") + 1, dict(lines_of(partition))
    rows = [(images / line[0], int(line[blond] == "1")) for line in lines if splits[line[0]] == "0"]

    data = {"audit": str(attributes), "images": str(images), "join": [str(partition)]}
    if (identities := find(arguments.folder, "identity_CelebA.txt")).exists():
        data |= {"join": [str(partition), str(identities)], "unit": "identity_CelebA"}
    else:
        print("Without identity_CelebA.txt, photos of one person count as independent.")
    train_and_audit(arguments, data, rows)


if __name__ == "__main__":
    main()
