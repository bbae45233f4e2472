"""Application experts turn a request in a user's terms into resource shapes.

`__all__` is all of it that is public.
"""

from quartermaster.experts.plugins import advise
from quartermaster.experts.shapes import Shape, offer_for

__all__ = ["Shape", "advise", "offer_for"]
