"""Interfaces that make the patterns to decode, and regions from a localizer."""

from typing import Any

import numpy as np
import pandas as pd
from nipype.interfaces.base import InputMultiObject, TraitedSpec, traits

from nipype_decoding.core.analyses.localizer import MAX_VOXELS, THRESHOLD_P
from nipype_decoding.core.choices import HRFS, MAX_BINS, RT_MODELS, SAMPLE_KINDS, TARGET_KINDS
from nipype_decoding.core.errors import InputError
from nipype_decoding.core.files import write_json
from nipype_decoding.core.glm.betas import normalize_by_variance
from nipype_decoding.core.patterns import Patterns
from nipype_decoding.core.spaces import Grid
from nipype_decoding.core.spaces.surface_files import is_surface
from nipype_decoding.core.storage import sibling
from nipype_decoding.interfaces.analysis import save_made
from nipype_decoding.interfaces.base import (
    Checked,
    PatternsOutputSpec,
    Stage,
    StageInputSpec,
    file,
    files,
    mesh_files,
    mesh_name,
    reaction_times,
    text,
    texts,
    trial_filter,
)
from nipype_decoding.interfaces.runs import RunsInputSpec, RunsStage
from nipype_decoding.sources import FirstLevel
from nipype_decoding.sources.base import Made
from nipype_decoding.sources.localizer import ContrastMaps, Localizer

# The inputs that are fields of `FirstLevel`, and apply to every target.
_SHARED = (
    "by",
    "within",
    "keep",
    "classes",
    "correct_only",
    "n_bins",
    "fir_s",
    "hrf",
    "modulators",
    "samples",
    "window_s",
    "rt_model",
    "min_class_ratio",
    "target_kind",
    "normalize",
)


def _own_fields(target: Any) -> dict[str, Any]:
    if not (target and isinstance(target, str | dict)):
        raise InputError(f"a target is the name of a column, or a dict, not {target!r}.")
    return {"target": target} if isinstance(target, str) else target


def _check_target(target: Any) -> None:
    fields = _own_fields(target).copy()
    fields.setdefault("within", "exemplar")  # The column may be set for all targets later.
    FirstLevel(**fields)


class _EstimateBetasInputSpec(RunsInputSpec):
    targets = traits.List(
        Checked(_check_target, "a column's name, or a dict of FirstLevel's fields"),
        minlen=1,
        mandatory=True,
        hash_files=False,
        desc="one model each: an events column, or a dict with 'target' and its own options",
    )
    by = texts("columns whose levels get patterns of their own")
    within = text("a column that splits each class further: its cues or exemplars")
    keep = trial_filter()
    correct_only = traits.Bool(desc="drop errors, where a column marks them")
    n_bins = traits.Range(1, MAX_BINS, desc="FIR bins (default: the canonical response)")
    fir_s = traits.Range(
        low=0.0, exclude_low=True, desc="or as many FIR bins as cover these seconds"
    )
    hrf = traits.Enum(*HRFS, hash_files=False, desc="the canonical response (default: spm)")
    modulators = texts("numeric columns that each scale a nuisance regressor")
    classes = traits.Dict(
        traits.Str,
        traits.List(traits.Str),
        hash_files=False,
        desc="new label: the values that it pools",
    )
    samples = traits.Enum(*SAMPLE_KINDS, hash_files=False, desc="what a pattern is")
    window_s = traits.List(traits.Float, minlen=2, maxlen=2, desc="volumes read after each onset")
    rt_model = traits.Enum(*RT_MODELS, hash_files=False, desc="how reaction times enter the model")
    rt_column = reaction_times()
    target_kind = traits.Enum(
        *TARGET_KINDS, hash_files=False, desc="only classes must all occur in every run"
    )
    with_residuals = traits.Bool(desc="also give the noise estimate as an image")
    min_class_ratio = traits.Range(0.0, 1.0, desc="drop runs with a class rarer than this")
    normalize = traits.Bool(True, usedefault=True, desc="divide betas by the residual SD")
    skip_unusable = traits.Bool(
        desc="give no patterns, and no error, for a target with too few runs"
    )


class _EstimateBetasOutputSpec(TraitedSpec):
    out_file = file("the first target's patterns")
    samples_file = file("their table")
    betas_files = files("4D patterns, one image per usable target")
    samples_files = files("their tables")
    effect_files = files("mean percent signal change per condition, one image per usable target")
    effect_samples_files = files("their tables")
    residual_files = files("residual frames, one image per usable target, if asked for")
    design_files = files("the runs' design matrices, one table per target")
    trials_files = files("trial counts and exclusions, one table per target")
    checks_files = files("tests of RT and errors between classes, one table per target")
    summary_files = files("timing, voxel counts, notes and warnings, one JSON file per target")


class EstimateBetas(RunsStage):
    """Make run-wise, FIR, exemplar or single-trial patterns. Each run is read once.

    >>> betas = EstimateBetas(targets=["rule", "rule+stimulus"], n_bins=8, keep={"hit": ["1"]})
    >>> [(model.target, model.n_bins) for model in betas.models()]
    [('rule', 8), ('rule+stimulus', 8)]
    """

    input_spec = _EstimateBetasInputSpec
    output_spec = _EstimateBetasOutputSpec

    def models(self) -> list[FirstLevel]:
        """The model of each target."""
        shared = self._given(*_SHARED) | self._reading()
        return [FirstLevel(**(shared | _own_fields(target))) for target in self.inputs.targets]

    def _run(self) -> None:
        sources = self.models()
        # Every list is defined, even where no target is usable.
        self._results.update(
            {name: [] for name in self.output_spec().get() if name.endswith("_files")}
        )
        everything = FirstLevel.make(sources, self._ports(), True, self.inputs.num_threads)
        for number, (source, made) in enumerate(zip(sources, everything, strict=True)):
            self._save_tables(made, number)
            if made.patterns is not None:
                self._save_patterns(source, made, len(self._results["betas_files"]))
            elif not self.inputs.skip_unusable:
                # The preview knows which rule removed the trials.
                raise InputError(FirstLevel.preview([source], self._ports())[0].why_empty)

    def _save_tables(self, made: Made, number: int) -> None:
        tables = {output.suffix: output.content for output in made.outputs if output.suffix}
        for name in ("design", "trials", "checks"):
            table = tables.get(name, pd.DataFrame(columns=["measure", "class", "mean", "p"]))
            self._results[f"{name}_files"].append(self._write(table, f"{name}_{number}"))
        path = self._folder / f"summary_{number}.json"
        write_json(made.outputs[0].metadata, path)
        self._results["summary_files"].append(path)

    def _save_patterns(self, source: FirstLevel, made: Made, number: int) -> None:
        assert made.patterns is not None
        path = save_made(source, made, self._folder / f"betas_{number}")
        effects = next(output.content for output in made.outputs if not output.suffix)
        effect_file, effect_samples_file = self._store(effects, f"effects_{number}")

        # The single ports hold the first usable target.
        self._results.setdefault("out_file", path)
        self._results.setdefault("samples_file", sibling(path, ".tsv"))
        self._results["betas_files"].append(path)
        self._results["samples_files"].append(sibling(path, ".tsv"))
        self._results["effect_files"].append(effect_file)
        self._results["effect_samples_files"].append(effect_samples_file)
        noise = made.patterns.noise
        if self.inputs.with_residuals and noise is not None:
            frames = Patterns(noise, {"volume": range(len(noise))}, made.patterns.space)
            self._results["residual_files"].append(self._store(frames, f"residuals_{number}")[0])


class _ImportBetasInputSpec(StageInputSpec):
    beta_files = InputMultiObject(
        file(""),
        mandatory=True,
        desc=(
            "3D or 4D images from SPM, FSL, AFNI or nilearn, in order; or a CIFTI file; or a "
            "left and a right GIFTI file"
        ),
    )
    samples_file = file("TSV or CSV with one row per volume: 'run' and the labels", mandatory=True)
    mesh_name = mesh_name()
    mesh_files = mesh_files()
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
        paths = list(inputs.beta_files)
        if is_surface(paths):
            betas = Patterns.from_surface(
                paths if paths[1:] else paths[0], inputs.samples_file, self._mesh()
            )
        else:
            betas = Patterns.from_image(paths, inputs.samples_file, inputs.mask_file or None)
        if inputs.noise_variance_file:
            betas = normalize_by_variance(betas, inputs.noise_variance_file)
        self._save(betas, "betas")


class _LocalizeInputSpec(RunsInputSpec):
    contrasts = texts("one region each, as in 'objects>noise'", mandatory=True)
    n_voxels = traits.Range(low=1, value=MAX_VOXELS, usedefault=True, desc="the most in a region")
    threshold_p = traits.Range(
        0.0, 1.0, THRESHOLD_P, usedefault=True, desc="uncorrected, for each voxel"
    )
    column = traits.Str(
        "trial_type", usedefault=True, hash_files=False, desc="the events' conditions"
    )


class _LocalizeOutputSpec(TraitedSpec):
    mask_files = files("one mask per contrast; they may overlap")
    atlas_file = file("the regions, numbered from 1; a shared voxel goes to its stronger contrast")
    atlas_labels_file = file("their names, which are the contrasts")


class Localize(RunsStage):
    """Define regions from a localizer: each contrast's strongest voxels among those that pass.

    >>> Localize(contrasts=["objects>noise"]).inputs.column
    'trial_type'
    """

    input_spec = _LocalizeInputSpec
    output_spec = _LocalizeOutputSpec

    def _run(self) -> None:
        inputs = self.inputs
        source = ContrastMaps(target=inputs.column, contrasts=inputs.contrasts, **self._reading())
        (made,) = source.make([source], self._ports(), False, inputs.num_threads)
        assert made.patterns and isinstance(made.patterns.space, Grid)
        space = made.patterns.space
        localizer = Localizer(
            task="", contrasts=inputs.contrasts, **self._given("n_voxels", "threshold_p")
        )
        masks = localizer.choose(made.patterns).values

        self._results["mask_files"] = []
        for number, mask in enumerate(masks, start=1):
            self._results["mask_files"].append(self._folder / f"region{number}{space.extension}")
            space.write(mask[None], self._results["mask_files"][-1])

        # An atlas has one label per voxel, so a shared voxel goes to its stronger contrast.
        strongest = np.where(masks > 0, made.patterns.values, -np.inf).argmax(axis=0)
        atlas_file = self._folder / f"regions{space.extension}"
        space.write((masks.any(axis=0) * (strongest + 1.0))[None], atlas_file)
        names = pd.DataFrame(enumerate(inputs.contrasts, 1), columns=["index", "name"])
        self._results.update(atlas_file=atlas_file, atlas_labels_file=self._write(names, "regions"))
