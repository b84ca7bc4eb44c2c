"""One Nipype interface per stage. Each loads its inputs, calls the core, and saves."""

from nipype_decoding.interfaces.betas import EstimateBetas, ImportBetas
from nipype_decoding.interfaces.bids import CollectResults, CollectRuns, SaveDerivative
from nipype_decoding.interfaces.decoding import Decode, MeanActivation
from nipype_decoding.interfaces.group import GroupTest, NormalizeMaps
from nipype_decoding.interfaces.report import Report, SaveReport
from nipype_decoding.interfaces.timing import SampleSites, TimeCourses

__all__ = [
    "CollectResults",
    "CollectRuns",
    "Decode",
    "EstimateBetas",
    "GroupTest",
    "ImportBetas",
    "MeanActivation",
    "NormalizeMaps",
    "Report",
    "SampleSites",
    "SaveDerivative",
    "SaveReport",
    "TimeCourses",
]
