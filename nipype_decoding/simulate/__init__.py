"""Simulated studies in the shape of fMRIPrep's output: for the demo, tests and design checks."""

from nipype_decoding.simulate.bold import Noise, Site, brain
from nipype_decoding.simulate.study import Experiment, simulate_study
from nipype_decoding.simulate.task_set import TASK_SET

__all__ = ["TASK_SET", "Experiment", "Noise", "Site", "brain", "simulate_study"]
