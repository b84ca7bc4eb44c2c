"""Simulated studies in the shape of fMRIPrep's output: for the demo, tests and design checks."""

from nipype_decoding.simulate.bold import Noise, Site, brain
from nipype_decoding.simulate.distance import DISTANCE
from nipype_decoding.simulate.study import Experiment, simulate_study
from nipype_decoding.simulate.task_set import TASK_SET
from nipype_decoding.simulate.visibility import VISIBILITY

__all__ = [
    "DISTANCE",
    "TASK_SET",
    "VISIBILITY",
    "Experiment",
    "Noise",
    "Site",
    "brain",
    "simulate_study",
]
