"""Made-up pictures of coloured squares, with their truth and a detector's boxes in COCO's files."""

import json

import numpy as np
from PIL import Image

SIDE = 96
CLASSES = {"ant": (200, 40, 40), "bee": (40, 40, 200)}
PLACES = [(left, top) for top in (8, 56) for left in (8, 56)]
EMPTY_PLACE = [34, 34, 16, 16]


class Scenes:
    """Each image has two ants and two bees. Every second image is dark, and from the site west."""

    def __init__(self, project, count=120):
        self.project, self.count, self.objects = project, count, []
        rng = np.random.default_rng(0)
        for image in range(count):
            pixels = rng.normal(60 if image % 2 else 180, 25, (12, 12, 3))
            pixels = pixels.repeat(8, axis=0).repeat(8, axis=1)
            for n, place in enumerate(rng.permutation(PLACES).tolist()):
                side, name = int(rng.integers(10, 30)), [*CLASSES][n % 2]
                left, top = place
                pixels[top : top + side, left : left + side] = rng.normal(CLASSES[name], 20)
                own = {"image_id": image, "category_id": 1 + n % 2, "bbox": [*place, side, side]}
                self.objects.append(own)
            project.save(f"images/{image}.png", Image.fromarray(pixels.clip(0, 255).astype("u1")))

    def boxes(self, missed=lambda _: False, false=lambda _: False):
        """Both take a true object. A false box of its class lies where nothing is."""
        scores = np.random.default_rng(1).uniform(0.6, 1, (2, len(self.objects))).round(4).tolist()
        found = [o | {"score": s} for o, s in zip(self.objects, scores[0], strict=True)]
        wrong = [o | {"score": s} for o, s in zip(self.objects, scores[1], strict=True)]
        return [o for o in found if not missed(o)] + [
            o | {"bbox": EMPTY_PLACE} for o in wrong if false(o)
        ]

    def spec(self, boxes, **keys):
        project = self.project
        truth = {
            "images": [
                {"id": n, "file_name": f"{n}.png", "width": SIDE, "height": SIDE}
                for n in range(self.count)
            ],
            "categories": [{"id": n, "name": name} for n, name in enumerate(CLASSES, 1)],
            "annotations": [{"id": n, "iscrowd": 0} | own for n, own in enumerate(self.objects)],
        }
        (project.folder / "truth.json").write_text(json.dumps(truth), encoding="utf-8")
        (project.folder / "boxes.json").write_text(json.dumps(boxes), encoding="utf-8")
        sites = ([f"{n}.png", ("east", "west")[n % 2]] for n in range(self.count))
        data = {"audit": "truth.json", "images": "images"}
        data["join"] = [project.table("sites.csv", [["path", "site"], *sites])]
        model = {"kind": "predictions", "file": "boxes.json", "task": "detection"}
        model["thresholds"] = dict.fromkeys(CLASSES, 0.5)
        own = {"model": model | keys.pop("model", {}), "data": data | keys.pop("data", {})}
        return project.spec(**own | keys)

    def audit(self, boxes, *flags, out="bundle", **keys):
        out = self.project.folder / out
        return self.project.command(
            "run", self.spec(boxes, **keys), "--out", out, *flags, bundle=out
        )
