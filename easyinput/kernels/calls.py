"""One kernel calls another by its address. Numba would copy the other's code in, and compile it all again."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


class Callee:
    """A kernel for one signature. Another kernel calls it as `call(address, arguments)`."""

    def __init__(self, kernel: Any, signature: Any) -> None:
        self._kernel = kernel
        self._signature = signature
        self.call = _caller(signature)

    @cached_property
    def address(self) -> int:
        self._kernel.compile(self._signature.args)
        compiled = self._kernel.overloads[self._signature.args]
        if compiled.signature != self._signature:
            raise TypeError(f"{self._kernel} has the signature {compiled.signature}")
        return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


def _caller(callee: Any) -> Any:
    @intrinsic
    def call(typing: Any, address: Any, arguments: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            convention = context.call_conv
            shape = convention.get_function_type(callee.return_type, callee.args)
            function = builder.inttoptr(args[0], shape.as_pointer())
            values = cgutils.unpack_tuple(builder, args[1])
            status, result = convention.call_function(
                builder, function, callee.return_type, callee.args, values
            )
            with cgutils.if_unlikely(builder, status.is_error):
                convention.return_status_propagate(builder, status)
            return result

        return callee.return_type(types.int64, types.Tuple(callee.args)), emit

    return call
