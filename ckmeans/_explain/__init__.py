"""Explain anyone's labels of a table: profiles of its columns, and words, a name and a rule for each segment."""

from .explanation import explain
from .frame import profile_frame

__all__ = ["explain", "profile_frame"]
