import csv
import json
import sys
import tracemalloc

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file
from torch import nn

from auditor import BiasTracker, InputError
from auditor.record.checkpoints import MarginStep
from auditor.tracking import files as tracker_files
from auditor.tracking import window as tracker_window
from auditor.tracking.t_star import choose_t_star
from tests.forks import forked

# By step: how many of 200 images are wrong, and their probability for the wrong class. With two
# classes the margin is 2p - 1. The paper's rule takes step 5, on two images, and the guard step 3.
SCRIPT = [(90, 0.55), (60, 0.7), (40, 0.9), (35, 0.8), (2, 0.99), (0, 0.5)]


def scripted(wrong, sureness, count=200):
    labels = torch.arange(count) % 2
    true = torch.where(torch.arange(count) < wrong, 1 - sureness, 0.75)
    second = torch.where(labels == 1, true, 1 - true)
    return torch.stack([1 - second, second], dim=1).log(), labels


def play(tracker, model, script, first=1):
    for number, (wrong, sureness) in enumerate(script, start=first):
        nn.init.constant_(model.weight, number)
        logits, labels = scripted(wrong, sureness)
        for rows in torch.arange(200).split(64):
            tracker.update(logits[rows], labels[rows], [f"{n}.png" for n in rows.tolist()])
        tracker.step(number)


def kept_images(tracker):
    with tracker.weights.with_name("images.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def model():
    return nn.Linear(2, 2)


@pytest.fixture
def tracker(model, tmp_path):
    return BiasTracker(model, tmp_path / "t")


@pytest.mark.parametrize(("rule", "t_star"), [("guarded", 3), ("paper", 5)])
def test_a_scripted_run_has_the_known_t_star(model, tmp_path, rule, t_star):
    tracker = BiasTracker(model, tmp_path, rule=rule)
    play(tracker, model, SCRIPT)
    assert tracker.t_star == t_star
    assert [step.misclassified for step in tracker.history] == [90, 60, 40, 35, 2, 0]
    margins = [step.margin for step in tracker.history]
    assert margins == pytest.approx([0.1, 0.4, 0.8, 0.6, 0.98, None], abs=1e-6)
    assert not any(step.fixed_weights for step in tracker.history)
    assert (load_file(tracker.weights)["weight"] == t_star).all()
    kept = np.load(tracker.weights.with_name("logits.npy"))
    assert np.array_equal(kept, scripted(*SCRIPT[t_star - 1])[0].numpy())
    assert kept_images(tracker)[199] == {"id": "199.png", "label": "1"}
    assert sorted(path.name for path in tmp_path.iterdir()) == [f"step-{t_star}", "tracker.json"]


def test_the_earliest_of_equal_steps_wins_and_no_mistake_is_no_t_star(tracker, model):
    play(tracker, model, [(0, 0.5)])
    assert (tracker.t_star, tracker.weights) == (None, None)
    play(tracker, model, [(40, 0.9), (40, 0.9)], first=2)
    assert tracker.t_star == 2


@given(
    st.lists(st.tuples(st.integers(1, 60), st.floats(0, 1)), min_size=2, max_size=8),
    st.sampled_from(["guarded", "paper"]),
)
def test_a_step_that_has_lost_never_wins_later(figures, rule):
    """The tracker keeps one step's weights, so it depends on this."""
    steps = [
        MarginStep(step=number, n=60, misclassified=wrong, margin=margin, fixed_weights=True)
        for number, (wrong, margin) in enumerate(figures)
    ]
    before = choose_t_star(steps[:-1], rule).t_star
    assert choose_t_star(steps, rule).t_star in (before, steps[-1].step)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("soft", [False, True])
def test_margins_are_those_of_torch_s_own_softmax(tracker, dtype, soft):
    torch.manual_seed(0)
    logits, labels = (3 * torch.randn(300, 7)).to(dtype), torch.randint(7, (300,))
    shares = logits.double().softmax(dim=1)
    wrong = shares.argmax(dim=1) != labels
    expected = (shares.amax(dim=1) - shares[range(300), labels])[wrong].mean().item()
    smoothed = 0.9 * nn.functional.one_hot(labels) + 0.1 / 7
    tracker.update(logits.requires_grad_(), smoothed if soft else labels)
    step = tracker.step()
    assert (step.misclassified, step.margin) == (wrong.sum(), pytest.approx(expected, abs=1e-6))


@pytest.mark.parametrize("shape", [(3,), (3, 1)])
@pytest.mark.parametrize("labels", [[1, 0, 0], [True, False, False], [0.9, 0.1, 0.1]])
def test_one_logit_is_the_second_class(tracker, shape, labels):
    logits = torch.tensor([0.8, 0.9, 0.3]).logit().reshape(shape)
    tracker.update(logits, torch.tensor(labels).reshape(shape))
    step = tracker.step()
    assert (step.misclassified, step.margin) == (1, pytest.approx(0.8))


def test_nan_is_left_out_and_diverged_weights_are_never_kept(tracker, model):
    logits = torch.tensor([[0, 1], [torch.nan, 0], [torch.inf, 0], [-torch.inf, 0], [0, 9]])
    tracker.update(logits, torch.tensor([0, 0, 0, 1, -100]), torch.arange(5))
    step = tracker.step()
    assert (step.n, step.misclassified, step.not_finite) == (2, 1, 2)
    assert [row["id"] for row in kept_images(tracker)] == ["0", "3"]
    nn.init.constant_(model.weight, torch.nan)
    tracker.update(*scripted(100, 0.99))
    assert tracker.step().margin is None
    tracker.update(logits[1:2], torch.tensor([0]))
    assert (tracker.step().n, tracker.t_star) == (0, 1)


def test_update_reads_no_value_and_keeps_its_own_copy(tracker, tmp_path, model):
    # A tensor on this device has no values, so anything that would wait for a GPU raises.
    nowhere = BiasTracker(model, tmp_path / "meta")
    nowhere.update(torch.empty(4, 1, device="meta"), torch.empty(4, device="meta"))
    logits, labels = scripted(40, 0.9)
    tracker.update(logits, labels)
    logits.zero_(), labels.zero_()
    assert tracker.step().misclassified == 40


def test_a_pass_with_fixed_weights_leaves_training_as_it_was(tmp_path):
    torch.manual_seed(0)
    network = nn.Sequential(nn.BatchNorm1d(4), nn.Dropout(), nn.Linear(4, 3), nn.BatchNorm1d(3))
    network[3].eval()
    inputs, labels = torch.randn(50, 4), torch.randint(3, (50,))
    loader = torch.utils.data.DataLoader([*zip(inputs, labels, strict=True)], batch_size=16)
    tracker, randomness = BiasTracker(network, tmp_path), torch.get_rng_state()
    tracker.update(*scripted(40, 0.9))
    step = tracker.step(batches=loader)
    assert (step.n, step.fixed_weights) == (50, True)
    assert [layer.training for layer in network] == [True, True, True, False]
    assert network[0].num_batches_tracked == 0
    assert torch.equal(randomness, torch.get_rng_state())
    kept = np.load(tracker.weights.with_name("logits.npy"))
    assert np.allclose(kept, network.eval()(inputs).detach(), atol=1e-6)
    assert tracker.step(batches=[{"input": inputs, "labels": labels}]).margin == pytest.approx(
        step.margin
    )


def test_wrapped_tied_and_strided_weights_load_into_the_plain_network(tmp_path):
    def build():
        network = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2), nn.Conv2d(3, 3, 3))
        network[1].weight = network[0].weight
        return network

    network = build().to(memory_format=torch.channels_last)
    network[1] = torch.compile(network[1])
    tracker = BiasTracker(torch.compile(nn.DataParallel(network)), tmp_path)
    tracker.update(*scripted(40, 0.9))
    tracker.step()
    plain = build()
    plain.load_state_dict(load_file(tracker.weights))
    assert torch.equal(plain[2].weight.cpu(), network[2].weight.cpu())


def test_memory_does_not_grow_with_the_epoch(tracker, monkeypatch):
    monkeypatch.setattr(tracker_window, "MOST_VALUES", 10_000)
    logits, labels = torch.randn(100, 100), torch.arange(100)
    tracemalloc.start()
    for _ in range(100):
        tracker.update(logits, labels)
        assert not tracker._window._waiting
    tracker.step()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    kept = np.load(tracker.weights.with_name("logits.npy"))
    assert np.array_equal(kept, logits.repeat(100, 1))
    assert peak < kept.nbytes / 3


def test_a_resumed_run_ends_as_a_whole_one(tracker, model, tmp_path):
    play(tracker, model, SCRIPT[:4])
    with pytest.raises(InputError, match="resume=True"):
        BiasTracker(model, tmp_path / "t")
    with pytest.raises(InputError, match="rule='guarded'"):
        BiasTracker(model, tmp_path / "t", rule="paper", resume=True)
    resumed = BiasTracker(model, tmp_path / "t", resume=True)
    play(resumed, model, SCRIPT[2:], first=3)  # Its own checkpoint was two epochs old.
    whole = BiasTracker(model, tmp_path / "whole")
    play(whole, model, SCRIPT)
    assert (resumed.history, resumed.t_star) == (whole.history, 3)
    assert resumed.weights.read_bytes() == whole.weights.read_bytes()


@pytest.mark.parametrize("stopped", ["write_step", "write_history"])
def test_a_failed_write_leaves_the_last_whole_state(tracker, model, tmp_path, monkeypatch, stopped):
    def full_disk(*_):
        (tmp_path / "t" / "step-3").mkdir(exist_ok=True)
        raise OSError(28, "No space left on device")

    play(tracker, model, SCRIPT[:2])
    with monkeypatch.context() as patch:
        patch.setattr(
            tracker_files if stopped == "write_step" else tracker_files.layout, stopped, full_disk
        )
        with pytest.raises(InputError, match="Earlier steps are kept"):
            play(tracker, model, SCRIPT[2:], first=3)
    resumed = BiasTracker(model, tmp_path / "t", resume=True)
    assert (load_file(resumed.weights)["weight"] == 2).all()
    play(resumed, model, SCRIPT[:1], first=3)
    assert [path.name for path in (tmp_path / "t").glob("step-*")] == ["step-2"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: t.step(), "no labelled image"),
        (lambda t: t.step([1]), "batches=loader"),
        (lambda t: t.step(batches=[torch.ones(2, 2)]), "a batch must be"),
        (lambda t: t.update(torch.ones(3, dtype=int), torch.ones(3)), "float tensor"),
        (lambda t: t.update(torch.ones(3, 2), torch.ones(4)), "do not fit"),
        (lambda t: t.update(torch.ones(3, 2), torch.ones(3), ["a"]), "one path or index"),
        (lambda t: [t.update(torch.ones(1, n), torch.ones(1)) for n in (2, 3)], "earlier ones"),
        (lambda t: (t.update(torch.ones(1, 2), torch.tensor([2])), t.step()), "label 2 is not"),
        (lambda t: (t.update(*scripted(0, 1)), t.step(2), t.step(2)), "must rise"),
    ],
)
def test_misuse_is_named(tracker, call, message):
    with pytest.raises(InputError, match=message):
        call(tracker)


def test_probabilities_bring_a_warning(tracker):
    logits, labels = scripted(40, 0.9)
    tracker.update(logits.exp(), labels)
    with pytest.warns(UserWarning, match="before the softmax"):
        tracker.step()


def test_a_folder_of_the_user_s_own_steps_is_refused(model, tmp_path):
    (tmp_path / "step-1").mkdir()
    with pytest.raises(InputError, match="would replace"):
        BiasTracker(model, tmp_path)


def test_checkpoints_that_the_loop_saves_beside_the_tracker_s_are_kept(tracker, model, tmp_path):
    theirs = [tmp_path / "t" / name / "model.safetensors" for name in ("step-3", "step-500")]
    for file in theirs:
        file.parent.mkdir()
        file.write_bytes(b"theirs")
    play(tracker, model, SCRIPT[:2])
    with pytest.raises(InputError, match="a folder of its own"):
        play(tracker, model, SCRIPT[2:], first=3)
    assert [file.read_bytes() for file in theirs] == [b"theirs"] * 2


def track_as(rank, folder):
    torch.distributed.init_process_group("gloo", f"file://{folder}/meet", rank=rank, world_size=2)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 2))
    tracker = BiasTracker(model, f"{folder}/machine-{rank}")
    for logits, labels in (scripted(*step) for step in SCRIPT):
        rows = torch.arange(200).tensor_split([70])[rank]
        tracker.update(logits[rows], labels[rows], rows)
        tracker.step()
    assert tracker.t_star == 3
    torch.distributed.destroy_process_group()


@pytest.mark.skipif(sys.platform != "linux", reason="it forks, and names Linux's loopback device")
def test_two_ranks_with_no_shared_disk_act_as_one(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    with forked(track_as, 0, tmp_path) as first, forked(track_as, 1, tmp_path) as second:
        for rank in (first, second):
            rank.join(300)
            assert rank.exitcode == 0
    folder = tmp_path / "machine-0"
    steps = json.loads((folder / "tracker.json").read_bytes())["history"]["steps"]
    assert [(step["n"], step["misclassified"]) for step in steps] == [(200, n) for n, _ in SCRIPT]
    assert np.array_equal(np.load(folder / "step-3" / "logits.npy"), scripted(*SCRIPT[2])[0])
    assert set(load_file(folder / "step-3" / "model.safetensors")) == {"weight", "bias"}
    assert not list((tmp_path / "machine-1").glob("step-*"))
