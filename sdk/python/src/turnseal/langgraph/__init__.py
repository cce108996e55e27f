"""A checkpointer for LangGraph."""

from ._saver import TurnsealSaver

__all__ = ["TurnsealSaver"]
