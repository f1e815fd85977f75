"""The instruments' speed and agreement with float32, in the auditor's kernels and in torch's own.

Run `python -m benchmarks.instruments PICTURES [--runtimes]`, with a folder of photos. It prints the
tables of instruments.md. Times are the processor's, on one thread, so other work on the
machine moves them little.
"""

import argparse
import random
import re
import time
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from scipy.stats import spearmanr

from auditor.data.images.files import list_images, open_image
from auditor.instruments import cpu_kernels
from auditor.instruments.captioner import CaptionNetwork
from auditor.instruments.embedder import TextNetwork
from auditor.instruments.instruments import fastest_precision
from auditor.instruments.scorer_network import ScorerNetwork
from auditor.instruments.source import Source
from auditor.instruments.vocabulary import built_in_terms
from auditor.spec.settings import Instruments, NamingSettings
from benchmarks.tables import print_table


def find(role, precision):
    name = getattr(Instruments(), role)
    return Source.find(role=role, name=name, dtype=precision, where=f"The {role}")


def kernels(tuned):
    """Networks that load inside this keep transformers' own layers, unless `tuned`."""
    return (
        nullcontext() if tuned else mock.patch.object(cpu_kernels, "speed_up", return_value=False)
    )


def timed(function, *arguments):
    started = time.process_time()
    result = function(*arguments)
    return result, time.process_time() - started


def each(function, items, batch_size):
    """Return the results, and the seconds for one."""
    batches = [items[start : start + batch_size] for start in range(0, len(items), batch_size)]
    results, seconds = timed(lambda: [one for batch in batches for one in function(batch)])
    return results, seconds / len(items)


def measure(precision, tuned, pictures, words, captions):
    """Return each kind of work's results and seconds an item. Loading is left out."""
    naming = NamingSettings()
    captioner = CaptionNetwork(
        find("captioner", precision), prompt=naming.prompt, tokens=naming.caption_tokens
    )
    scorer = ScorerNetwork(find("scorer", precision))
    embedder = TextNetwork(find("embedder", "float32"))
    large = [captioner.prepare(picture) for picture in pictures[:captions]]
    small = [scorer.prepare(picture) for picture in pictures]
    with kernels(tuned):
        _ = captioner._loaded, scorer.images(small[:1]), scorer.texts(["a"]), embedder.texts(["a"])
    scorer._kept.clear()
    work = {
        "caption": each(captioner.run, large, captioner.batch_size),
        "image": each(scorer.images, small, scorer.batch_size),
        "word": each(scorer.texts, words, scorer.text_batch_size),
    }
    work["sentence"] = each(embedder.texts, work["caption"][0], embedder.batch_size)
    return work


def overlap(captions, others):
    """The mean share of two captions' words that both have."""
    pairs = (
        [set(re.findall(r"[a-z]+", caption.lower())) for caption in pair]
        for pair in zip(captions, others, strict=True)
    )
    return np.mean([len(one & other) / len(one | other) for one, other in pairs])


def agreement(work, reference):
    (images, words), (true_images, true_words) = (
        [np.array(one[kind][0], dtype=float) for kind in ("image", "word")]
        for one in (work, reference)
    )
    scores = zip(words @ images.T, true_words @ true_images.T, strict=True)
    ranks = [spearmanr(found, true).statistic for found, true in scores]
    return [
        f"{(images * true_images).sum(axis=1).min():.5f}",
        f"{(words * true_words).sum(axis=1).min():.5f}",
        f"{np.mean(ranks):.4f} ({min(ranks):.4f})",
        f"{overlap(work['caption'][0], reference['caption'][0]):.2f}",
    ]


def report(runs):
    def cell(precision, tuned, kind):
        plain, seconds = (runs[precision, one][kind][1] for one in (False, tuned))
        return f"{seconds:.3f}" + (f" ({plain / seconds:.1f}×)" if tuned else "")  # noqa: RUF001

    names = {key: f"{key[0]}, {'auditor' if key[1] else 'torch'}" for key in runs}
    kinds = ("caption", "image", "word", "sentence")
    print_table(
        ["Precision, kernels", "Caption", "Scored image", "Word", "Embedded caption"],
        [[names[key], *(cell(*key, kind) for kind in kinds)] for key in runs],
    )
    reference = runs.pop(("float32", False))
    heads = ["Least cosine, images", "Least cosine, words", "Rank correlation", "Word overlap"]
    print_table(
        ["Precision, kernels", *heads],
        [[names[key], *agreement(work, reference)] for key, work in runs.items()],
    )
    captions = reference["caption"][0]
    print(f"Word overlap of different pictures: {overlap(captions, np.roll(captions, 1)):.2f}")
    if ("bfloat16", True) in runs:
        both = (runs["bfloat16", tuned]["caption"][0] for tuned in (False, True))
        print(f"Word overlap of the two kernels in bfloat16: {overlap(*both):.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", type=Path)
    parser.add_argument("--captions", type=int, default=16)
    parser.add_argument("--images", type=int, default=64)
    parser.add_argument("--words", type=int, default=128)
    parser.add_argument(
        "--runtimes", action="store_true", help="compare with ONNX Runtime and OpenVINO instead"
    )
    options = parser.parse_args()
    torch.set_num_threads(1)
    shuffle = random.Random(0).shuffle
    paths, terms = list_images(options.pictures), list(built_in_terms())
    shuffle(paths)
    shuffle(terms)
    pictures = [open_image(path) for path in paths[: options.images]]
    words = [f"a photo with {term.word}." for term in terms[: options.words]]
    if options.runtimes:
        from benchmarks.instruments_runtimes import compare_runtimes

        compare_runtimes(pictures, words)
        return
    report(
        {
            (precision, tuned): measure(precision, tuned, pictures, words, options.captions)
            for precision in dict.fromkeys(["float32", fastest_precision()])
            for tuned in (False, True)
        }
    )


if __name__ == "__main__":
    main()
