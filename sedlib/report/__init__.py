"""Experiments, their records, the claims tested on them, and what the chapters show.

Each name is loaded when it is first used, so a process that only trains loads no plotting. ``__init__.pyi``
lists them. Within the library, import a name from its module: the fingerprint of a run follows only those.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
