"""Carries a callable to the worker processes, as the text of an external model's `setup`."""

from __future__ import annotations

import base64
import functools
import importlib
import io
import json
import pickle
import sys
import types
import zlib
from typing import Any, NamedTuple

from graveyard.errors import InputError


class SerialisedCallable(NamedTuple):
    setup: str
    #: It changes with the callable's code and with the values that the code refers to.
    fingerprint: str


def serialise_callable(value: Any, model_name: str) -> SerialisedCallable:
    from graveyard.fingerprint import Fingerprinter

    fingerprinter = Fingerprinter()
    try:
        fingerprint = fingerprinter.hash_value(value).hex()
        pickled = pickle_by_value(value, fingerprinter.user_modules)
    except (TypeError, ValueError, AttributeError, RecursionError, pickle.PicklingError) as error:
        remedy = "create files, connections and locks inside the function"
        raise InputError(f"cannot send `{model_name}` to a worker: {error}", remedy) from error
    payload = base64.b64encode(zlib.compress(pickled)).decode()
    return SerialisedCallable(json.dumps({"path": sys.path, "pickle": payload}), fingerprint)


def pickle_by_value(value: Any, module_names: set[str]) -> bytes:
    """Pickle `value` with the code that it uses from `module_names`, as that is in memory."""
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, types.ModuleType) and value.__name__ in module_names:
                return importlib.import_module, (value.__name__,)
            if isinstance(value, functools._lru_cache_wrapper):
                return restore_cache, (value.__wrapped__, value.cache_parameters())
            return super().reducer_override(value)

    names = module_names & (sys.modules.keys() - cloudpickle.list_registry_pickle_by_value())
    for name in names:
        cloudpickle.register_pickle_by_value(sys.modules[name])
    try:
        buffer = io.BytesIO()
        Pickler(buffer).dump(value)
        return buffer.getvalue()
    finally:
        for name in names:
            cloudpickle.unregister_pickle_by_value(sys.modules[name])


def restore_cache(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def load_callable(setup: str) -> Any:
    fields = json.loads(setup)
    sys.path[:] = dict.fromkeys([*fields["path"], *sys.path])
    return pickle.loads(zlib.decompress(base64.b64decode(fields["pickle"])))
