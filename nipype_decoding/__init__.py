"""Where and when the brain holds information: fast decoding for the Nipype ecosystem."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Nipype otherwise asks a server for its latest version when the first interface is made.
os.environ.setdefault("NIPYPE_NO_ET", "1")

if TYPE_CHECKING:
    from nipype_decoding.core.api import *  # noqa: F403

__all__ = [  # noqa: F405
    "InputError",
    "LeaveOut",
    "Patterns",
    "Regions",
    "Spheres",
    "WholeBrain",
    "compare_classes",
    "confusion_matrices",
    "conjunction",
    "decision_values",
    "decode",
    "decode_across",
    "differences",
    "dissociation",
    "distance_to_bound",
    "group_test",
    "latencies",
    "permutation_test",
    "region_shares",
    "resolve_warp",
    "smooth",
    "summarize_choices",
    "time_courses",
    "warp",
    "warp_atlas",
]


def __getattr__(name: str) -> Any:
    """Import the science on first use, so that ``--help`` answers at once."""
    if name in __all__:
        return getattr(import_module("nipype_decoding.core.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
