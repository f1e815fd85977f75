"""A GPU that computes on the CPU, but refuses what a real one would."""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

_MAY_MIX = {"__set__", "_has_compatible_shallow_copy_type", "copy_", "__getitem__"}


class PretendMps(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.convolutions = 0
        self._storages = {}  # Holding them keeps their addresses from being used again.

    def holds(self, tensor):
        return tensor.untyped_storage().data_ptr() in self._storages

    def _place(self, result):
        for tensor in tree_leaves(result):
            if isinstance(tensor, torch.Tensor) and tensor.numel():
                if tensor.dtype == torch.float64:
                    raise TypeError("the MPS framework doesn't support float64")
                self._storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()
        return result

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), func.__name__
        tensors = [t for t in tree_leaves((args, kwargs)) if isinstance(t, torch.Tensor)]
        there = [self.holds(tensor) for tensor in tensors if tensor.ndim and tensor.numel()]
        if name == "__get__" and func.__self__ is torch.Tensor.device and self.holds(args[0]):
            return torch.device("mps")
        if name in ("to", "cpu"):
            named = [str(a) for a in (*args[1:], *kwargs.values()) if _is_device(a)]
            if named or name == "cpu":
                args = ["cpu" if _is_device(a) else a for a in args]
                kwargs.pop("device", None)
                moved = func(*args, **kwargs).clone()
                return self._place(moved) if named == ["mps"] else moved
        if str(kwargs.get("device")) == "mps":
            return self._place(func(*args, **kwargs | {"device": "cpu"}))
        if any(there) and name in ("numpy", "__array__"):
            raise TypeError("can't convert mps:0 device type tensor to numpy")
        if any(there) and not all(there) and name not in _MAY_MIX:
            raise RuntimeError(f"{name}: expected all tensors to be on the same device")
        self.convolutions += any(there) and name == "conv2d"
        result = func(*args, **kwargs)
        return self._place(result) if any(map(self.holds, tensors)) else result


def _is_device(argument):
    return isinstance(argument, str | torch.device)
