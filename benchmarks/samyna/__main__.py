"""The SaMyNa paper's studies. Each goes on from what the work folder already holds.

python -m benchmarks.samyna STUDY DATA_FOLDER --work out/samyna
"""

import argparse
from pathlib import Path

from benchmarks.samyna import debiasing, frozen, naming, paper_recipe
from benchmarks.samyna.bar import Bar

ON_BAR = {
    "keywords": naming.keywords,
    "debiasing": debiasing.study,
    "paper-recipe": paper_recipe.study,
    "ablations": naming.ablations,
    "null": naming.null,
    "architectures": frozen.architectures,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=[*ON_BAR, "control"])
    parser.add_argument("data", type=Path, help="BAR's folder; for `control`, doctor and nurse")
    parser.add_argument("--work", type=Path, default=Path("out/samyna"))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    if arguments.study == "control":
        frozen.control(arguments.data)
    else:
        ON_BAR[arguments.study](Bar(arguments.data, arguments.work.resolve()), arguments.seeds)


if __name__ == "__main__":
    main()
