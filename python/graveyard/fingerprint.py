"""Hashes a callable by what it computes, so that the hash survives a restart of the interpreter.

A pickle would not do: it holds file names, line numbers, random class ids and the order of sets.
"""

from __future__ import annotations

import copyreg
import functools
import hashlib
import os
import site
import sys
import sysconfig
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

SCALAR_TYPES = (type(None), type(...), bool, int, float, complex, str)
# The attributes of a class that are derived from the others, or that vary between interpreters.
DERIVED_ATTRIBUTES = frozenset(
    ["__dict__", "__weakref__", "__module__", "__firstlineno__", "__slotnames__", "_abc_impl"]
    + ["__dataclass_fields__", "__dataclass_params__", "__annotations__", "__doc__"]
)


@functools.cache
def list_library_directories() -> tuple[str, ...]:
    directories = [sysconfig.get_path("stdlib"), site.getusersitepackages()]
    directories += [*site.getsitepackages(), os.path.dirname(__file__)]
    return tuple(os.path.join(os.path.realpath(directory), "") for directory in directories)


def is_user_module(name: str | None) -> bool:
    """Whether the module is a notebook, a script or Python source that is not installed."""
    if name == "__main__" or name not in sys.modules:
        return True
    path = getattr(sys.modules[name], "__file__", None) or ""
    return path.endswith(".py") and not os.path.realpath(path).startswith(
        list_library_directories()
    )


def is_importable(value: Any) -> bool:
    target: Any = sys.modules.get(value.__module__)
    for name in value.__qualname__.split("."):
        target = getattr(target, name, None)
    return target is value


def get_package_version(module_name: str) -> str:
    return str(getattr(sys.modules.get(module_name.partition(".")[0]), "__version__", ""))


def list_global_names(code: types.CodeType) -> Iterator[str]:
    import dis

    instructions = dis.get_instructions(code)
    yield from (it.argval for it in instructions if it.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from list_global_names(constant)


class Fingerprinter:
    """Hashes an object graph, and records the user's modules whose code it contains."""

    def __init__(self) -> None:
        self.user_modules: set[str] = set()
        # Each entry keeps its object alive, so that its id is not reused.
        self.digests: dict[int, tuple[Any, bytes]] = {}

    def hash_value(self, value: Any) -> bytes:
        if type(value) in SCALAR_TYPES:
            return hashlib.sha256(repr(value).encode()).digest()
        if type(value) in (bytes, bytearray):
            return hashlib.sha256(b"b" + value).digest()
        if id(value) not in self.digests:
            self.digests[id(value)] = (value, b"cycle")
            digest = hashlib.sha256(type(value).__qualname__.encode())
            for part in self.list_parts(value):
                digest.update(self.hash_value(part))
            self.digests[id(value)] = (value, digest.digest())
        return self.digests[id(value)][1]

    def list_parts(self, value: Any) -> list[Any]:
        if type(value) in (tuple, list):
            return list(value)
        if type(value) in (dict, types.MappingProxyType):
            return list(value.items())
        if type(value) in (set, frozenset):
            return sorted(map(self.hash_value, value))
        if isinstance(value, types.ModuleType):
            return self.list_module_parts(value)
        if isinstance(value, types.CodeType):
            signature = [value.co_argcount, value.co_kwonlyargcount, value.co_varnames]
            code = [value.co_code, value.co_exceptiontable, value.co_flags]
            return [*signature, *code, value.co_names, value.co_consts]
        if isinstance(value, (staticmethod, classmethod)):
            return [value.__func__]
        if isinstance(value, property):
            return [value.fget, value.fset]
        if isinstance(value, functools.cached_property):
            return [value.func]
        if isinstance(value, (type, types.FunctionType)):
            return self.list_definition_parts(value)
        if isinstance(value, functools._lru_cache_wrapper):
            return [value.__wrapped__]
        return self.list_state_parts(value)

    def list_module_parts(self, module: types.ModuleType) -> list[Any]:
        # A worker imports the module again, so its file is what runs.
        path = getattr(module, "__file__", None)
        if path and is_user_module(module.__name__):
            return [module.__name__, Path(path).read_bytes()]
        return [module.__name__, get_package_version(module.__name__)]

    def list_definition_parts(self, value: type | types.FunctionType) -> list[Any]:
        module_name = value.__module__
        if is_user_module(module_name):
            self.user_modules.add(module_name)
        elif is_importable(value) or module_name == "builtins":
            return [module_name, value.__qualname__, get_package_version(module_name)]
        if isinstance(value, type):
            attributes = vars(value).items()
            own = [(name, it) for name, it in attributes if name not in DERIVED_ATTRIBUTES]
            return [value.__bases__, sorted(own, key=lambda item: item[0])]
        names = sorted(set(list_global_names(value.__code__)) & value.__globals__.keys())
        return [
            *(value.__code__, value.__defaults__, value.__kwdefaults__, vars(value)),
            [cell.cell_contents for cell in value.__closure__ or ()],
            {name: value.__globals__[name] for name in names},
        ]

    def list_state_parts(self, value: Any) -> list[Any]:
        """List what pickle would store for `value`."""
        if isinstance(value, (types.MemberDescriptorType, types.GetSetDescriptorType)):
            return [value.__name__]
        reducer = copyreg.dispatch_table.get(type(value))
        reduced = reducer(value) if reducer else value.__reduce_ex__(4)
        if isinstance(reduced, str):
            return [getattr(value, "__module__", None), reduced]
        return [list(part) if isinstance(part, Iterator) else part for part in reduced]
