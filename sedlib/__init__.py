"""Sound event detection with weak labels.

Tensors are ``(batch, time, class)``, ``lengths`` masks padding, and times are in seconds.
Equation numbers refer to Wang (2018), *Polyphonic Sound Event Detection with Weak Labeling*.

Each name is loaded when it is first used. ``__init__.pyi`` lists them.
"""

import lazy_loader

from sedlib.system.caches import provide_caches

provide_caches()  # before anything imports librosa, numba or matplotlib

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name == "__version__":
        from importlib.metadata import version  # slow to import

        return version("sedlib")
    return _load(name)
