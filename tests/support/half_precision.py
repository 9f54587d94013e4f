"""Products in bfloat16 as a GPU computes them: summed in float32, and rounded once."""

from contextlib import contextmanager

import torch


def _in_float32(product):
    """Its form with `out` is another operator, so this does not call itself."""

    def compute(*tensors, **options):
        dtype = tensors[0].dtype
        if all(each.dtype == torch.bfloat16 for each in tensors):
            tensors = [each.float() for each in tensors]
        return product(*tensors, **options, out=tensors[0].new_empty(0)).to(dtype)

    return compute


@contextmanager
def quick_products():
    """On a processor without instructions for bfloat16, torch's own take many times as long."""
    with torch.library._scoped_library("aten", "IMPL") as library:
        for name in ("mm", "addmm", "bmm"):
            library.impl(name, _in_float32(getattr(torch, name)), "CPU")
        yield
