"""Record the tensor operations of one call, gradient included, and run them again without Python in between.

On tensors this small, most of torch's time goes on Python and on autograd's bookkeeping. A replay has neither, and it
does not hold Python's global lock, so two can run at once. Nothing is compiled: TorchScript interprets the list.

torch no longer makes its tracer public, and the successor, torch.compile, needs a C++ compiler at run time. So
pyproject.toml allows only the minor version of torch on which the tests have compared a replay with the original.
"""

import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.jit._trace import trace
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

Function = Callable[[Tensor], tuple[Tensor, ...]]
NO_OPERATIONS = (torch.ops.aten.detach.default, torch.ops.aten.alias.default)


class _Recorder(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.calls: list[tuple[Any, Any, Any]] = []  # operation, arguments, result

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Otherwise torch imports its compiler, which takes longer than a fit."""
        return False

    def __torch_dispatch__(self, operation: Any, types: Any, arguments: Any = (), named: Any = None) -> Any:
        if operation is torch.ops.aten._local_scalar_dense.default:
            raise TypeError("A recorded function cannot read a tensor's value: a replay would keep the first one.")
        result = operation(*arguments, **(named or {}))
        self.calls.append((operation, (arguments, named or {}), result))
        return result


def recorded(function: Function, example: Tensor) -> Function:
    """The same function, for arguments of the example's shape. Its steps must not depend on its argument's values."""
    function(example)  # so that whatever it caches is left out
    with _Recorder() as recorder:
        results = function(example)

    def replay(argument: Tensor) -> tuple[Tensor, ...]:
        replayed = {id(example): argument}

        def current(tensor: Tensor) -> Tensor:
            return replayed.get(id(tensor), tensor)

        for operation, inputs, result in recorder.calls:
            arguments, named = tree_map_only(Tensor, current, inputs)
            again = arguments[0] if operation in NO_OPERATIONS else operation(*arguments, **named)
            replayed.update(zip(map(id, tree_leaves(result)), tree_leaves(again), strict=True))
        return tuple(map(current, results))

    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore", FutureWarning)
        return trace(replay, example, check_trace=False)
