"""The measures of quality: one module for each task."""

from pathlib import Path

# For `evaluate.load`, which takes a path only as a string.
RETRIEVAL_METRIC = str(Path(__file__).parent / "retrieval_metric.py")
