"""Decide when a newer memory replaces an older one. A wrong retirement is worse than a miss."""

from cxp.core.contradictions.reversals import Reversals
from cxp.core.contradictions.verdict import Verdict, check, embedded

__all__ = ["Reversals", "Verdict", "check", "embedded"]
