"""A separate process that has this one's imports, which a new interpreter takes seconds over."""

import multiprocessing
from contextlib import contextmanager

import torch


@contextmanager
def forked(function, *arguments):
    """Yield the process. It is killed at the end, if it still runs."""

    def alone():
        torch.set_num_threads(1)  # The parent's pool of threads does not come along.
        function(*arguments)

    process = multiprocessing.get_context("fork").Process(target=alone)
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()
