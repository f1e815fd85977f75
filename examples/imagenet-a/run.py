"""Audit a published ResNet-50 on ImageNet-A, as the SaMyNa paper does. Nothing is trained.

python examples/imagenet-a/run.py imagenet-a --imagenet-val imagenet/val --out out/imagenet-a
"""

import csv
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "training"))

from paper_setup import audit, imagenet_network, parser_for, read_spec, require, write_spec
from safetensors.torch import save_file
from timm.data import ImageNetInfo
from torchvision.models import ResNet50_Weights

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png")


def images_in(folder: Path) -> list[Path]:
    found = sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in IMAGE_SUFFIXES)
    return found or sys.exit(f"{folder} holds no images. Each class needs a folder such as this.")


def main() -> None:
    parser = parser_for(__file__, __doc__, "a folder for each WordNet id, such as n01498041")
    parser.add_argument(
        "--imagenet-val", type=Path, help="ImageNet's validation set, in such folders"
    )
    arguments = parser.parse_args()
    spec, out = read_spec(arguments.spec), arguments.out
    ids = ImageNetInfo().label_names()
    outputs = [n for n, wnid in enumerate(ids) if (require(arguments.folder) / wnid).is_dir()]
    if len(outputs) < 2:
        sys.exit(f"{arguments.folder} has no class folders such as n01498041. Name ImageNet-A's.")
    if len(outputs) != 200:
        print(f"ImageNet-A has 200 classes, and this has {len(outputs)}, so figures will differ.")
    categories = [ResNet50_Weights.DEFAULT.meta["categories"][n] for n in outputs]
    names = {
        ids[n]: name if categories.count(name) == 1 else f"{name} {ids[n]}"
        for n, name in zip(outputs, categories, strict=True)
    }
    roots = [root.resolve() for root in (arguments.folder, arguments.imagenet_val) if root]
    rows = [
        (path, name)
        for root in roots
        for wnid, name in names.items()
        for path in images_in(root / wnid)
    ]

    spec["model"]["classes"] = list(names.values())
    file = write_spec(spec, out)
    with (out / "images.csv").open("w", encoding="utf-8", newline="") as table:
        csv.writer(table).writerows([("path", "label"), *rows])
    # As in ImageNet-A's own evaluation, the model chooses among these classes alone.
    weights = imagenet_network(spec["model"]["name"], arguments.start).state_dict()
    weights |= {key: weights[key][outputs] for key in ("fc.weight", "fc.bias")}
    save_file(weights, out / "model.safetensors")
    audit(file)


if __name__ == "__main__":
    main()
