"""Import spyne 2.14 on Python 3.12, which no longer calls the import hook of its bundled `six`.

This loads that `six` first, and registers the modules that the hook would have served.
"""

import sys
import warnings
from importlib import import_module
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path

_SIX = "spyne.util.six"
_MOVES = (
    "moves",
    "moves.collections_abc",
    "moves.http_cookies",
    "moves.urllib",
    "moves.urllib.error",
    "moves.urllib.parse",
    "moves.urllib.request",
)


def load_spyne() -> None:
    _register_six()
    with warnings.catch_warnings():
        # About its use of `cgi` and of old escapes, which no operator can cure.
        warnings.simplefilter("ignore")
        import_module("spyne.protocol.soap")
        import_module("spyne.server")


def _register_six() -> None:
    spyne = find_spec("spyne")
    if _SIX in sys.modules or spyne is None or spyne.origin is None:
        return
    spec = spec_from_file_location(_SIX, Path(spyne.origin).parent / "util" / "six.py")
    assert spec is not None
    assert spec.loader is not None
    six = sys.modules[_SIX] = module_from_spec(spec)
    spec.loader.exec_module(six)
    for name in _MOVES:
        six._importer.load_module(f"{_SIX}.{name}")
    # Left in place, the outdated hook makes Python 3.11 warn on every failed import.
    sys.meta_path.remove(six._importer)
