"""Application experts turn a user's request into resource shapes. Only `__all__` is public."""

from quartermaster.experts.plugins import advise
from quartermaster.experts.shapes import Shape, offer_for

__all__ = ["Shape", "advise", "offer_for"]
