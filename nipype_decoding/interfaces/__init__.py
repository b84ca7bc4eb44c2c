"""One Nipype interface per stage. Each loads its inputs, calls the core, and saves."""

from nipype_decoding.interfaces.behavior import SummarizeBehavior
from nipype_decoding.interfaces.betas import EstimateBetas, ImportBetas, Localize
from nipype_decoding.interfaces.bids import CollectResults, CollectRuns, SaveDerivative
from nipype_decoding.interfaces.decoding import (
    CountVoxels,
    Decode,
    DistanceToBound,
    MeanActivation,
    PermutationTest,
)
from nipype_decoding.interfaces.group import Conjunction, Dissociation, GroupTest, RegionShares
from nipype_decoding.interfaces.report import Report, SaveReport
from nipype_decoding.interfaces.spatial import NormalizeMaps, ResolveWarp, WarpAtlas
from nipype_decoding.interfaces.timing import SampleSites, TimeCourses

__all__ = [
    "CollectResults",
    "CollectRuns",
    "Conjunction",
    "CountVoxels",
    "Decode",
    "Dissociation",
    "DistanceToBound",
    "EstimateBetas",
    "GroupTest",
    "ImportBetas",
    "Localize",
    "MeanActivation",
    "NormalizeMaps",
    "PermutationTest",
    "RegionShares",
    "Report",
    "ResolveWarp",
    "SampleSites",
    "SaveDerivative",
    "SaveReport",
    "SummarizeBehavior",
    "TimeCourses",
    "WarpAtlas",
]
