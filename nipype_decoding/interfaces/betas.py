"""Interfaces that make the patterns to decode."""

from typing import Any

import pandas as pd
from nipype.interfaces.base import InputMultiObject, TraitedSpec, traits

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.glm.betas import estimate_betas, normalize_by_variance
from nipype_decoding.core.glm.model import MAX_BINS, Model, Run
from nipype_decoding.core.glm.plan import Plan, plan_model
from nipype_decoding.core.patterns import Patterns
from nipype_decoding.core.spaces import Volume
from nipype_decoding.interfaces.base import (
    PatternsOutputSpec,
    Stage,
    StageInputSpec,
    file,
    files,
    texts,
    threads,
)
from nipype_decoding.interfaces.bids import RUN_PORTS
from nipype_decoding.io.files import write_json
from nipype_decoding.io.layout import RunFiles
from nipype_decoding.io.runs import load_runs
from nipype_decoding.settings import CONFOUNDS, NOISE_MODELS


class _EstimateBetasInputSpec(StageInputSpec):
    bold_files = files("preprocessed series, one per run", mandatory=True)
    events_files = files("BIDS events, one per run", mandatory=True)
    mask_files = files("brain masks, one per run or one for all", mandatory=True)
    repetition_times = traits.List(
        traits.Range(low=0.0, exclude_low=True),
        mandatory=True,
        desc="in seconds, one per run or one for all",
    )
    start_times = traits.List(traits.Float, desc="when first volumes were sampled (default: 0 s)")
    run_names = texts("what tells the runs apart (default: 1, 2, ...)")
    confounds_files = files("fMRIPrep's confounds, one per run")
    confounds_sidecars = files("their JSON files, for CompCor")
    events_sidecars = traits.List(files(""), desc="the JSON files that apply to each events file")
    targets = traits.List(
        traits.Either(traits.Str, traits.Dict(traits.Str)),
        minlen=1,
        mandatory=True,
        hash_files=False,
        desc="one model each: an events column, or a dict with 'target' and its own options",
    )
    by = texts("columns whose levels get betas of their own")
    keep = traits.Dict(
        traits.Str,
        traits.List(traits.Str),
        hash_files=False,
        desc="column: values of the trials to use",
    )
    correct_only = traits.Bool(desc="drop errors, where a column marks them")
    n_bins = traits.Range(1, MAX_BINS, desc="FIR bins (default: the canonical response)")
    confounds = traits.List(
        traits.Enum(*CONFOUNDS),
        ["motion"],
        usedefault=True,
        hash_files=False,
        desc="nuisance regressors",
    )
    high_pass_s = traits.Range(low=0.0, value=128.0, usedefault=True, desc="drift cut-off period")
    noise_model = traits.Enum(*NOISE_MODELS, usedefault=True, desc="temporal noise model")
    normalize = traits.Bool(True, usedefault=True, desc="divide betas by the residual SD")
    num_threads = threads()


class _EstimateBetasOutputSpec(TraitedSpec):
    betas_files = files("4D betas, one image per target")
    samples_files = files("their tables")
    effect_files = files("mean percent signal change per condition, one image per target")
    effect_samples_files = files("their tables")
    design_files = files("the runs' design matrices, one table per target")
    trials_files = files("trial counts and exclusions, one table per target")
    summary_files = files("timing, voxel counts, notes and warnings, one JSON file per target")


class EstimateBetas(Stage):
    """Fit run-wise or FIR betas for several targets, reading each run once.

    >>> betas = EstimateBetas(targets=["rule", "rule+stimulus"], n_bins=8, keep={"hit": ["1"]})
    >>> [(model.target, model.n_bins) for model in betas.models()]
    [('rule', 8), ('rule+stimulus', 8)]
    """

    input_spec = _EstimateBetasInputSpec
    output_spec = _EstimateBetasOutputSpec

    def models(self) -> list[Model]:
        """The model of each target."""
        shared = self._given("by", "keep", "correct_only", "n_bins")
        own = [{"target": each} if isinstance(each, str) else each for each in self.inputs.targets]
        return [Model(**{**shared, **each}) for each in own]

    def plan(self) -> tuple[list[Plan], list[Run], Volume]:
        """Check the inputs and build the designs, without reading any series."""
        runs, space = load_runs(self._run_files(), self.inputs.confounds)
        return (
            [plan_model(runs, model, self.inputs.high_pass_s) for model in self.models()],
            runs,
            space,
        )

    def _run_files(self) -> list[RunFiles]:
        n_runs = len(self.inputs.bold_files)
        defaults: dict[str, list[Any]] = {"start_times": [0.0], "events_sidecars": [()]}
        defaults["run_names"] = [str(i + 1) for i in range(n_runs)]
        columns = {}
        for port, name in RUN_PORTS.items():
            values = list(getattr(self.inputs, port) or defaults.get(port, [None]))
            if len(values) not in (1, n_runs):
                raise InputError(f"There are {n_runs} bold_files, but {len(values)} {port}.")
            columns[name] = values * (n_runs // len(values))
        if len(set(columns["name"])) < n_runs:
            raise InputError("run_names must name each run differently.")
        return [RunFiles(**{name: columns[name][i] for name in columns}) for i in range(n_runs)]

    def _run(self) -> None:
        plans, runs, space = self.plan()
        options = self._given("noise_model", "normalize", "num_threads")
        betas, effects = zip(
            *estimate_betas(self.inputs.bold_files, plans, space, **options), strict=True
        )
        self._save_each(betas, "betas", "betas_files", "samples_files")
        self._save_each(effects, "effects", "effect_files", "effect_samples_files")
        voxels = {"VoxelsInMasks": len(space), "VoxelsUsed": len(betas[0].space)}
        self._results.update(design_files=[], trials_files=[], summary_files=[])
        for i, plan in enumerate(plans):
            self._results["design_files"].append(self._write(_designs(plan, runs), f"design_{i}"))
            self._results["trials_files"].append(self._write(plan.trials, f"trials_{i}"))
            write_json(_summary(plan, runs) | voxels, path := self._folder / f"summary_{i}.json")
            self._results["summary_files"].append(path)


def _designs(plan: Plan, runs: list[Run]) -> pd.DataFrame:
    matrices = [design.matrix.round(6) for design in plan.designs]
    for i, matrix in enumerate(matrices):
        repeat = matrix.columns.to_series().groupby(level=0).cumcount()
        matrices[i] = matrix.set_axis(
            [name + "'" * n for name, n in repeat.items()], axis="columns"
        )
    table = pd.concat(matrices, keys=[run.name for run in runs], names=["(run)"])
    return table.reset_index(level=0)


def _summary(plan: Plan, runs: list[Run]) -> dict[str, Any]:
    described = {
        run.name: {
            "RepetitionTime": run.repetition_time,
            "StartTime": run.start_time,
            "Volumes": len(run.confounds),
            "Confounds": list(run.confounds),
        }
        for run in runs
    }
    return {"Runs": described, "Notes": plan.notes, "Warnings": plan.warnings}


class _ImportBetasInputSpec(StageInputSpec):
    beta_files = InputMultiObject(
        file(""), mandatory=True, desc="3D or 4D images from SPM, FSL, AFNI or nilearn, in order"
    )
    samples_file = file("TSV or CSV with one row per volume: 'run' and the labels", mandatory=True)
    mask_file = file("default: all but the NaN or zero background")
    noise_variance_file = file(
        "residual variance, such as SPM's ResMS; betas are divided by its root"
    )


class ImportBetas(Stage):
    """Take betas that another program estimated, and check them against their table.

    >>> sorted(ImportBetas.output_spec().get())
    ['out_file', 'samples_file']
    """

    input_spec = _ImportBetasInputSpec
    output_spec = PatternsOutputSpec

    def _run(self) -> None:
        inputs = self.inputs
        betas = Patterns.from_image(
            inputs.beta_files, inputs.samples_file, inputs.mask_file or None
        )
        if inputs.noise_variance_file:
            betas = normalize_by_variance(betas, inputs.noise_variance_file)
        self._save(betas, "betas")
