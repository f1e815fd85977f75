import pytest
import torch

from auditor import InputError, run_audit
from auditor.runtime.batches import Batches, is_out_of_memory
from auditor.runtime.device import choose_device, full_precision
from benchmarks.cluster import differences
from tests.end_to_end.project import Project
from tests.runtime.pretend_gpu import PretendMps

EXPLAINED = {"analyses": ["gradcam", "tcav"], "features": {"mark": ["blue square"]}}
CUDA_ERROR = torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")
MPS_ERROR = RuntimeError("MPS backend out of memory (MPS allocated: 9.01 GB, max allowed: 9.07 GB)")


def pretend(monkeypatch, *, cards=0, mps=False):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cards > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: cards)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)


def test_names_become_devices(monkeypatch):
    pretend(monkeypatch, cards=2)
    chosen = map(choose_device, ["auto", "cuda", "CUDA:1", "cpu"])
    assert list(chosen) == ["cuda:0", "cuda:0", "cuda:1", "cpu"]
    with pytest.raises(InputError, match="Use cuda:0, cuda:1, cpu or auto"):
        choose_device("cuda:2")
    pretend(monkeypatch, mps=True)
    assert choose_device() == "mps"
    pretend(monkeypatch)
    assert choose_device() == "cpu"


@pytest.mark.parametrize("name", ["cuda", "mps", "gpu", "cuda:", "cuda:-1", ""])
def test_a_device_that_is_absent_or_unknown(tmp_path, monkeypatch, name):
    pretend(monkeypatch)
    project = Project(tmp_path)
    project.class_folders(each=1)
    outcome = project.command("run", project.spec(), "--out", project.out, "--device", name)
    outcome.assert_refused("--device", "cpu", "auto")


def test_an_audit_on_a_gpu_moves_every_tensor_and_not_the_users_module(world, monkeypatch):
    network, spec = world.network(), world.spec(**EXPLAINED)
    plain = run_audit(spec, world.folder / "plain", model=network, device="cpu").record
    pretend(monkeypatch, mps=True)
    with PretendMps() as gpu:
        moved = run_audit(spec, world.folder / "moved", model=network).record
        assert not any(map(gpu.holds, network.parameters()))
        with pytest.raises(RuntimeError, match="same device"):
            torch.ones(2).to("mps") + torch.ones(2)
    assert gpu.convolutions > 100
    assert moved.gradcam.maps
    assert moved.explanations["mark"].tcav.scores
    assert differences(plain, moved) == (pytest.approx(0, abs=1e-6), [])
    assert moved.run.devices == {"model": "mps", "instruments": "mps"}
    assert plain.run.devices == {"model": "cpu", "instruments": "cpu"}


def test_a_model_stays_off_a_device_that_would_change_it(world):
    exact, tied = world.network().double(), world.network()
    offset = torch.zeros(2)
    tied.register_forward_hook(lambda _, __, scores: scores + offset)
    exact, tied = (world.open(network).model for network in (exact, tied))
    with PretendMps():
        exact.move_to("mps")
        with pytest.raises(InputError, match=r"same device.*Use --device cpu"):
            tied.move_to("mps")
    assert (exact.device, exact.precision) == ("cpu", "float64")


def test_float32_stays_exact_whatever_the_process_allows():
    def switches():
        backends = torch.backends
        parts = backends.cuda.matmul, backends.cudnn.conv, backends.mkldnn.matmul
        return [part.fp32_precision for part in parts]

    values = torch.randn(256, 256, generator=torch.Generator().manual_seed(0))
    torch.set_float32_matmul_precision("medium")
    try:
        allowed = switches()
        with torch.autocast("cpu"), full_precision("cpu"):
            product = values @ values
            assert switches() == ["ieee"] * 3
            assert not torch.backends.cuda.matmul.allow_tf32
        assert switches() == allowed == ["tf32", "tf32", "bf16"]
        assert torch.get_float32_matmul_precision() == "medium"
    finally:
        torch.set_float32_matmul_precision("highest")
    assert (product - values.double() @ values.double()).abs().max() < 1e-3


def test_the_errors_that_mean_out_of_memory():
    with pytest.raises(RuntimeError) as refused:
        torch.empty(2**60, dtype=torch.uint8)
    assert all(map(is_out_of_memory, [refused.value, CUDA_ERROR, MPS_ERROR, MemoryError()]))
    assert not is_out_of_memory(RuntimeError("mat1 and mat2 shapes cannot be multiplied"))


def test_each_size_fails_once_and_one_item_is_the_end():
    sizes = []

    def compute(batch, room=3):
        sizes.append(len(batch))
        if len(batch) > room:
            raise MPS_ERROR
        return batch

    assert list(Batches(8, "Work").map(compute, "abcdefghi")) == ["ab", "cd", "ef", "gh", "i"]
    assert sizes == [8, 4, 2, 2, 2, 2, 1]
    with pytest.raises(InputError, match="Work: out of memory, even one at a time"):
        list(Batches(8, "Work").map(lambda batch: compute(batch, room=0), "abc"))


def test_an_audit_halves_its_batches_and_gives_the_same_record(world):
    def cramped(_, given):
        if len(given[0]) > 5:
            raise torch.OutOfMemoryError(*CUDA_ERROR.args)

    roomy, network = world.run(**EXPLAINED).record, world.network()
    network.register_forward_pre_hook(cramped)
    bundle = world.run(network, **EXPLAINED)
    assert differences(roomy, bundle.record) == (pytest.approx(0, abs=1e-6), [])
    log = (bundle.path / "run.log").read_text(encoding="utf-8")
    for work in ("Classifying audit images", "Taking gradients"):
        assert log.count(f"{work}: out of memory, so a batch is now 4") == 1
