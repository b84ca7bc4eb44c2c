"""What the sources share that fit a model to fMRI runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar

from nipype_decoding.core.choices import CONFOUNDS, NOISE_MODELS
from nipype_decoding.core.errors import InputError, in_prose, listing, try_each
from nipype_decoding.core.glm.model import Run
from nipype_decoding.core.spaces import Grid, Volume
from nipype_decoding.io.layout import find_runs, list_participants
from nipype_decoding.io.names import join_tasks
from nipype_decoding.io.runs import (
    RUN_PORTS,
    Reading,
    as_ports,
    from_ports,
    load_runs,
    mesh_of,
    require_confounds,
)
from nipype_decoding.sources.base import Dataset, Found, Ports, Source

_CONFOUND_WORDS = {
    "motion": "six motion parameters",
    "motion24": "24 motion terms",
    "wm_csf": "white matter and CSF signals",
    "global_signal": "the global signal",
    "compcor": "up to six anatomical CompCor components",
    "scrub": "each high-motion volume",
}
# Voxels times volumes that one thread reads and fits, for the dry run's estimate.
_VALUES_PER_SECOND = 4e7


@dataclass(frozen=True, kw_only=True)
class FromRuns(Reading, Source):
    """Which runs are read, and how their noise is modeled.

    Parameters
    ----------
    task
        One task label, or several. By default the only one.
    space
        As in ``T1w``, ``fsaverage5`` or ``MNI152NLin6Asym:res-2``. By default the template.
    mesh
        A surface's left and right midthickness files.
    exclude_runs
        Runs to leave out, as in ``sub-01_run-3``.
    confounds, confound_columns
        Strategies such as ``motion``, and further columns of fMRIPrep's table by name or pattern.
    rt_column
        The events' column of reaction times.
    cumulative_onsets
        Onsets count from the start of the first run, and the runs follow without a pause.
    high_pass_s
        The shortest period that counts as drift. 0 models none.
    noise_model
        ``ar1`` or ``ols``.
    """

    task: str | Sequence[str] | None = None
    space: str | None = None
    mesh: Sequence[str] = ()
    exclude_runs: Sequence[str] = ()
    high_pass_s: float = 128.0
    noise_model: str = "ar1"

    ports = (*RUN_PORTS, "mesh_name", "mesh_files")
    file_fields: ClassVar[tuple[str, ...]] = ("mesh",)
    incidental = ("task", "space", "exclude_runs", "save_patterns")

    def check_reading(self) -> None:
        """Refuse values that cannot be meant. A lone name stands for a list of it."""
        for name in ("confounds", "confound_columns", "exclude_runs"):
            if isinstance(getattr(self, name), str):
                # The class is frozen, so plain assignment is refused.
                object.__setattr__(self, name, (getattr(self, name),))
        if set(self.confounds) - set(CONFOUNDS) or self.noise_model not in NOISE_MODELS:
            raise InputError(
                f"confounds takes {listing(CONFOUNDS)}, and noise_model {listing(NOISE_MODELS)}."
            )

    def reading(self) -> dict[str, Any]:
        """Its settings of this class alone, to give to another such source."""
        return {field.name: getattr(self, field.name) for field in fields(FromRuns)}

    def participants(self, dataset: Dataset) -> list[str]:
        return list_participants(dataset.preprocessed())

    def find(self, dataset: Dataset, label: str) -> Found:
        participant = find_runs(
            dataset.bids_dir,
            label,
            task=self.task,
            space=self.space,
            fmriprep_dir=dataset.fmriprep_dir,
            mesh_files=self.mesh,
            excluded=self.exclude_runs,
        )
        try_each(lambda run: require_confounds(run, self), participant.runs)
        paths = [path for run in participant.runs for path in run.paths]
        origin = (
            f"The data were fMRIPrep derivatives (Esteban et al., 2019) in {participant.space} "
            "space, and were not smoothed further."
        )
        return Found(
            ports=as_ports(participant),
            files=[*paths, *participant.timing_files, *participant.mesh_files],
            task=join_tasks(participant.tasks),
            space=participant.space,
            origin=[origin],
        )

    def load(self, ports: Ports) -> tuple[list[Run], Grid, list[Any]]:
        """The runs' tables, the voxels in every mask, and the series to read."""
        files = from_ports(ports)
        return *load_runs(files, self, mesh_of(ports)), [run.series for run in files]

    def describe_noise(self) -> Iterator[str]:
        """The sentence on nuisance regressors."""
        nuisance = [_CONFOUND_WORDS[name] for name in self.confounds if name != "none"]
        if nuisance:
            nuisance.append("non-steady-state volumes")
        if self.confound_columns:
            nuisance.append(f"the confounds {in_prose(self.confound_columns)}")
        # fMRIPrep removes these terms before CompCor, so its components belong with them.
        if "compcor" in self.confounds:
            nuisance.append("fMRIPrep's cosine drift terms")
        elif self.high_pass_s:
            nuisance.append(f"cosine drift terms ({self.high_pass_s:g} s cut-off)")
        noise = "with AR(1) noise" if self.noise_model == "ar1" else "by ordinary least squares"
        yield (
            f"The models included {in_prose(['all other events', *nuisance])}, and were fitted "
            f"{noise}."
        )


def reading_costs(runs: Sequence[Run], space: Grid) -> dict[str, float]:
    """The entries of a `Preview`. Each thread holds one run; a surface's files are read whole."""
    lengths = [len(run.confounds) for run in runs]
    copies = 1.3 if isinstance(space, Volume) else 3.3
    return {
        "reading_gb": 4e-9 * len(space) * max(lengths) * copies,
        "reading_s": len(space) * sum(lengths) / _VALUES_PER_SECOND,
    }
