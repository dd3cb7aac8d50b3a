"""How kernels are compiled: once for an install, and free of the interpreter lock."""

import gc
import hashlib
import inspect
import logging
import pickle
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event, types
from numba.core.caching import IndexDataCacheFile
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

log = logging.getLogger("seqmine")
_KERNEL_MODULES: set[str] = set()
_CACHE_FOLDERS: list[str] = []


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. Keep each call short: Ctrl-C waits for it."""
    return _cached(function, _compile(function))


def step(function: Function) -> Function:
    """Compile a function that only kernels call. It is cached as part of them."""
    return cast(Function, _for_any_integer(_compile(function, no_cpython_wrapper=True)))


def lean_kernel(function: Function) -> Function:
    """A kernel that allocates nothing, and so needn't count references: threads contend for those counts."""
    return _cached(function, _compile(function, _nrt=False))


def lean_step(function: Function) -> Function:
    """A step that allocates nothing, and is inlined."""
    compiled = _compile(function, no_cpython_wrapper=True, _nrt=False, forceinline=True)
    return cast(Function, _for_any_integer(compiled))


def cache_folder() -> Path | None:
    """A folder of the compile cache, if there is one."""
    return Path(_CACHE_FOLDERS[0]) if _CACHE_FOLDERS else None


def _for_any_integer(compiled: Any) -> Any:
    """numba would compile a step once more for each constant that it is called with, such as a counter's first."""
    resolve = compiled.get_call_template

    def resolve_widened(arguments: Any, keywords: Any) -> Any:
        widened = (types.unliteral(kind) if isinstance(kind, types.Integer) else kind for kind in arguments)
        return resolve(tuple(widened), keywords)

    compiled.get_call_template = resolve_widened
    return compiled


def _load_or_compile(stored: Any, compile_for: Callable[[Any], Any], signature: Any) -> Any:
    """One process at a time compiles a kernel. Others then load it, and none gives its file another's name."""

    def load(signature: Any, context: Any) -> Any:
        if found := _load(stored, signature, context):
            return found
        from filelock import FileLock

        compiling.enter_context(FileLock(f"{stored._cache_file._index_path}.lock", mode=0o666))
        if gc.isenabled():
            # The compiler makes millions of objects, and collecting among them takes a tenth of its time.
            gc.disable()
            compiling.callback(gc.enable)
        return _load(stored, signature, context)

    with global_compiler_lock, ExitStack() as compiling:
        stored.load_overload = load
        return compile_for(signature)


def _load(stored: Any, signature: Any, context: Any) -> Any:
    """Before loading, numba imports its whole compiler and SciPy. Compiled code needs only its runtime."""
    rtsys.initialize(context)
    try:
        return stored._load_overload(signature, context)
    except (EOFError, pickle.UnpicklingError):
        # A crash can leave a file empty or cut short. Forget it, and the kernel is compiled again.
        stored.flush()
        return None


def _cached(function: Function, compiled: Any) -> Function:
    if numba.config.DISABLE_JIT:
        return function
    try:
        compiled.enable_caching()
    except RuntimeError:
        _say_once("No folder can hold compiled code, so every run compiles. Set NUMBA_CACHE_DIR to one.")
    else:
        # numba watches only the kernel's own file, and would miss an edit to a step in another. It also unpickles
        # an old index before it finds it stale, which fails once a type has moved: so the stamp is in the name.
        stored, stamp = compiled._cache, _source_stamp(function.__module__)
        name = f"{stored._impl.filename_base}.{stamp[:12]}"
        stored._cache_file = IndexDataCacheFile(stored.cache_path, name, stamp)
        compiled.compile = partial(_load_or_compile, stored, compiled.compile)
        _CACHE_FOLDERS.append(stored.cache_path)
    return cast(Function, compiled)


def _compile(function: Callable[..., Any], **options: bool) -> Any:
    _KERNEL_MODULES.add(function.__module__)
    return numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)


@cache
def _source_stamp(module: str) -> str:
    """A hash of the module's source, and of the modules from which it imports compiled functions."""
    homes = {getattr(value, "__module__", "") for value in vars(sys.modules[module]).values()}
    digest = hashlib.sha256(Path(inspect.getfile(sys.modules[module])).read_bytes())
    for home in sorted(homes & _KERNEL_MODULES - {module}):
        digest.update(_source_stamp(home).encode())
    return digest.hexdigest()


def announce_compiling() -> None:
    _say_once("Compiling for this machine. This happens once for an install.")


@cache
def _say_once(message: str) -> None:
    log.info(message)


class _CompileNotice(event.Listener):  # type: ignore[misc]
    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__module__ in _KERNEL_MODULES:
            announce_compiling()

    def on_end(self, ended: Any) -> None:
        """Only the start is news."""


event.register("numba:compile", _CompileNotice())
