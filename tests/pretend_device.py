"""A device that is the CPU in disguise, and counts the transfers that a GPU would need."""

from collections import Counter

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE = torch.device("meta")
aten = torch.ops.aten
INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)
READING = (aten._local_scalar_dense, aten.nonzero, aten.masked_select, aten.equal)
WITH_HOST_LENGTHS = (aten._pack_padded_sequence, aten._ctc_loss, aten._ctc_loss_backward)


class Remote(torch.Tensor):
    """A tensor that says it is on the `DEVICE`, and keeps a `plain` one on the CPU."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, values):
        remote = cls._make_wrapper_subclass(
            cls, values.shape, values.stride(), values.storage_offset(), dtype=values.dtype, device=DEVICE
        )
        remote.plain = values
        return remote

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        raise RuntimeError("the pretend device exists only inside `Transfers`")

    def tolist(self):
        return self.cpu().tolist()


class Transfers(TorchDispatchMode):
    """Counts the `reads`, for which the host would wait for the device, and the copies `sent` to it."""

    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def note(self, kind):
        self.counts[kind] += 1

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        remote = any(isinstance(tensor, Remote) for tensor in tensors)
        stays = kwargs["device"] == DEVICE if kwargs.get("device") else remote
        if not remote and not stays:
            return func(*args, **kwargs)
        self._count(func.overloadpacket, args, tensors, remote, stays)

        if kwargs.get("device"):
            kwargs["device"] = torch.device("cpu")
        plain_args, plain_kwargs = tree_map_only(Remote, lambda tensor: tensor.plain, (args, kwargs))
        result = func(*plain_args, **plain_kwargs)
        if torch.Tag.inplace_view in func.tags:  # the disguise must change its shape too
            with torch._C._DisableTorchDispatch():
                func(*args, **kwargs)
        if func.overloadpacket.__name__.endswith("_"):  # in place
            return args[0]
        if func.overloadpacket is aten._pack_padded_sequence:
            return Remote(result[0]), result[1]
        return tree_map_only(torch.Tensor, Remote, result) if stays else result

    def _count(self, op, args, tensors, remote, stays):
        local = [tensor for tensor in tensors if not isinstance(tensor, Remote) and tensor.ndim]
        if op in READING or not stays:
            self.note("reads")
        elif op in INDEXING:
            for index in args[1]:
                if isinstance(index, Remote) and index.dtype == torch.bool:
                    self.note("reads")  # how many it selects
                elif index is not None and not isinstance(index, Remote):
                    self.note("sent")
        elif op in (aten._to_copy, aten.copy_) and local:
            self.note("sent")
        elif remote and local and op not in WITH_HOST_LENGTHS:
            raise RuntimeError(f"{op} takes tensors of two devices")
