"""A small space that shows what an export looks like."""

from .space import demo_wiki

__all__ = ["demo_wiki"]
