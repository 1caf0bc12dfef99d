"""A simulated GPU: tensors that hold CPU values under the device `meta`.

It refuses what a real GPU refuses, and can be given the silent faults of Apple's.
"""

from contextlib import contextmanager
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

aten = torch.ops.aten
DEVICE, CPU = torch.device("meta"), torch.device("cpu")
TRANSFERS = (aten._to_copy, aten.copy_)
# A GPU's tensor may be indexed with the CPU's.
INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)
PRODUCTS = (aten.mm, aten.addmm, aten.bmm)


class GpuTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, values):
        # A view cannot be an inference tensor unless its base is one.
        with torch.inference_mode(False):
            layout = (values.shape, values.stride(), values.storage_offset())
            tensor = cls._make_wrapper_subclass(cls, *layout, dtype=values.dtype, device=DEVICE)
        tensor.held = values
        return tensor

    def __repr__(self):
        return f"GpuTensor({self.held})"

    def tolist(self):
        return self.held.tolist()

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        raise RuntimeError(f"{operation} ran outside the simulation.")


def sound(operation, args, kwargs):
    return operation(*args, **kwargs)


def strict(operation, args, kwargs):
    if "out" in kwargs and not kwargs["out"].is_contiguous():
        raise RuntimeError(f"{operation} writes to a strided `out=`.")
    return operation(*args, **kwargs)


def miswrites_strided_out(operation, args, kwargs):
    """Apple's GPU before macOS 26: a product is written as if its `out=` were contiguous."""
    out = kwargs.get("out")
    if operation.overloadpacket not in PRODUCTS or out is None:
        return operation(*args, **kwargs)
    out.as_strided((out.numel(),), (1,)).copy_(operation.overloadpacket(*args).ravel())
    return out


def overreads_long_sums(operation, args, kwargs):
    """M1 and M2: a product that sums 32,767 terms or more also adds what lies beyond them."""
    result = operation(*args, **kwargs)
    is_product = operation.overloadpacket in PRODUCTS
    if is_product and args[-1].shape[-2] >= 32_767 and min(result.shape[-2:]) >= 16:
        result += 0.1 * result.abs().max()  # the low end of the reported errors
    return result


class _Operations(TorchDispatchMode):
    def __init__(self, kernel):
        super().__init__()
        self.kernel = kernel

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if torch.is_tensor(leaf)]
        on_gpu = {id(tensor.held): tensor for tensor in tensors if isinstance(tensor, GpuTensor)}
        if not on_gpu and kwargs.get("device") != DEVICE and DEVICE not in _devices(args):
            return operation(*args, **kwargs)
        # In inference mode, composite operations such as `to` and `matmul` arrive whole.
        with self:
            if (result := operation.decompose(*args, **kwargs)) is not NotImplemented:
                return result
        _check_devices(operation, args, tensors)
        leaves_gpu = kwargs.get("device") == CPU
        if "device" in kwargs:
            kwargs["device"] = CPU
        result = self.kernel(operation, *tree_map(_held, (args, kwargs)))
        if leaves_gpu or (operation is aten.copy_.default and args[0].is_cpu):
            return result
        return tree_map(lambda leaf: _on_gpu(leaf, on_gpu), result)


class _Constructors(TorchFunctionMode):
    """`torch.tensor` would drop the values that it is given for `meta`."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function is torch.tensor and kwargs.get("device") == DEVICE:
            return function(*args, **kwargs | {"device": CPU}).to(DEVICE)
        return function(*args, **kwargs)


def _devices(args):
    return [arg for arg in args if isinstance(arg, torch.device)]


def _check_devices(operation, args, tensors):
    if operation.overloadpacket in INDEXING:
        tensors = [args[0], *args[2:3]]
    stray = any(tensor.is_cpu and tensor.ndim for tensor in tensors)
    if stray and operation.overloadpacket not in TRANSFERS:
        raise RuntimeError(f"{operation} got tensors on two devices.")


def _held(leaf):
    return leaf.held if isinstance(leaf, GpuTensor) else leaf


def _on_gpu(leaf, known):
    if not torch.is_tensor(leaf):
        return leaf
    if leaf.dtype == torch.float64:
        raise TypeError("This GPU has no float64.")
    same = known.get(id(leaf))
    return same if same is not None and same.shape == leaf.shape else GpuTensor(leaf)


@contextmanager
def simulated_gpu(kernel=strict):
    """`kernel` runs each operation on the CPU values."""
    fused = mock.patch("torch.optim.adam._device_dtype_check_for_fused")  # it knows real GPUs only
    with fused, _Constructors(), _Operations(kernel):
        yield DEVICE
