"""What was fused or came apart between two runs, and what still could be."""

from tracepipe.analysis.fusion.candidates import find_candidates
from tracepipe.analysis.fusion.counts import fusions_from_counts
from tracepipe.analysis.fusion.detect import find_fusions
from tracepipe.analysis.fusion.expectation import check_expectation, parse_expectation
from tracepipe.analysis.fusion.model import Candidate, Expectation, Fusion, Kernel
from tracepipe.operators.patterns import Patterns, load_patterns

__all__ = [
    "Candidate",
    "Expectation",
    "Fusion",
    "Kernel",
    "Patterns",
    "check_expectation",
    "find_candidates",
    "find_fusions",
    "fusions_from_counts",
    "load_patterns",
    "parse_expectation",
]
