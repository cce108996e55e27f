"""A `Session` and a `TracingProcessor` for the OpenAI Agents SDK."""

from ._session import TurnsealSession
from ._tracing import TurnsealTracingProcessor

__all__ = ["TurnsealSession", "TurnsealTracingProcessor"]
