"""One analysis, and a study of several."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from nipype_decoding.core.errors import InputError, listing
from nipype_decoding.core.neighborhoods import Neighborhoods, WholeBrain
from nipype_decoding.core.parts import as_record
from nipype_decoding.core.tables import FilePath
from nipype_decoding.io.description import check_output_dir
from nipype_decoding.methods import Method
from nipype_decoding.sources import Source
from nipype_decoding.sources.base import Dataset
from nipype_decoding.steps import Step, Test
from nipype_decoding.study.options.shared import Execution


@dataclass(frozen=True, kw_only=True)
class Analysis:
    """Patterns from a source, analyzed by a method in each neighborhood, and tested in the group.

    Parameters
    ----------
    name
        Letters and digits: the ``desc`` in file names. A searchlight and regions may share one.
    source
        `FirstLevel`, `ExistingBetas` or `Epochs`.
    method
        Such as `Decoding`, `DistanceToBound`, `Similarity` or `Encoding`.
    over
        Such as `Spheres`, `Discs`, `Regions` or `WholeBrain`.
    group
        The steps of the group level.
    title
        The heading in reports. By default the name.
    optional
        A participant whose trials do not allow it is then left out, and is no error.

    Examples
    --------
    >>> from nipype_decoding import Decoding, FirstLevel, Spheres
    >>> source = FirstLevel("rule", n_bins=8)
    >>> spheres = Spheres(radius_voxels=4)
    >>> Analysis(name="rule", source=source, over=spheres, method=Decoding("rule")).part
    'statmap'
    """

    name: str
    source: Source
    method: Method
    over: Neighborhoods = WholeBrain()  # noqa: RUF009  (it is frozen)
    group: Sequence[Step] = (Test(),)
    title: str = ""
    optional: bool = False

    def __post_init__(self) -> None:
        # The name becomes the `desc` of BIDS file names.
        if not (self.name.isascii() and self.name.isalnum()):
            raise InputError(f"An analysis's name takes letters and digits, not '{self.name}'.")
        object.__setattr__(self, "title", self.title or self.name)
        _refuse_repeats([step.name for step in self.group], f"steps of '{self.name}'")

    @property
    def part(self) -> str:
        """``statmap`` or ``regions``."""
        return "statmap" if self.over.gives_maps or self.method.gives_maps else "regions"

    def for_participant(self, label: str) -> Analysis:
        """The same analysis, reading this participant's files wherever a path differs."""
        over = self.over.for_participant(label)
        return replace(self, over=over, method=self.method.for_participant(label))

    def with_paths(self, function: Callable[[str], FilePath]) -> Analysis:
        """A copy with `function` applied to every path."""
        parts = {
            name: getattr(self, name).with_paths(function) for name in ("source", "method", "over")
        }
        return replace(self, **parts, group=tuple(step.with_paths(function) for step in self.group))


def name_sources(analyses: Sequence[Analysis]) -> list[Analysis]:
    """The first analysis of each source, which lends the source its name."""
    return [other for other in analyses if namer_of(other, analyses) is other]


def namer_of(analysis: Analysis, analyses: Sequence[Analysis]) -> Analysis:
    """The first of `analyses` that has the same source."""
    # Records compare by value, whatever objects the sources hold.
    record = as_record(analysis.source)
    return next(other for other in analyses if as_record(other.source) == record)


def in_batches(analyses: Sequence[Analysis]) -> list[list[Analysis]]:
    """Those whose sources share one pass over the files, together."""
    batches: dict[str, list[Analysis]] = {}
    for analysis in analyses:
        key = repr([analysis.source.kind, analysis.source.batch()])
        batches.setdefault(key, []).append(analysis)
    return list(batches.values())


def _refuse_repeats(names: Sequence[str], what: str) -> None:
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise InputError(f"Two {what} would write the same files: {listing(repeated)}.")


@dataclass(frozen=True, kw_only=True)
class GroupLevel:
    """Which of the results in the output folder the group level takes, and what it adds to them.

    Parameters
    ----------
    label
        Keeps its results apart, in ``group-<label>``.
    template
        Where maps in the participants' own spaces are warped to.
    accuracy_range
        For each level, the lowest and highest hit rate that a participant may have.
    procedure
        Fields of `Step` that replace those of every step.
    steps
        Added to every analysis.
    joint
        Also test all targets under one correction.
    task, space, targets
        Take only such results.
    """

    label: str | None = None
    template: str | None = None
    accuracy_range: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    procedure: Mapping[str, Any] = field(default_factory=dict)
    steps: Sequence[Step] = ()
    joint: bool = False
    task: Sequence[str] = ()
    space: str | None = None
    targets: Sequence[str] = ()

    def applied_to(self, step: Step) -> Step:
        """The step, with the `procedure`."""
        return replace(step, **self.procedure)


@dataclass(frozen=True, kw_only=True)
class Study:
    """Analyses of one dataset, and where their results go.

    Parameters
    ----------
    bids_dir, output_dir, fmriprep_dir
        The raw dataset, the folder of results, and fMRIPrep's output.
    analyses
        They share one pass over the runs wherever they can. Without any, the group level takes
        every result that it finds.
    participants
        Their labels. By default everyone.
    group
        A `GroupLevel`.
    execution
        Threads, plugin, work folder and whether to overwrite.
    defaults
        For analyses from options: those that no option would have given. Where `analyses` agree
        with these, the group level takes the participants' results as they are.

    Examples
    --------
    >>> Study(bids_dir="switch", output_dir="out", participants=["sub-01"]).participants
    ('01',)
    """

    bids_dir: FilePath
    output_dir: FilePath
    analyses: Sequence[Analysis] = ()
    fmriprep_dir: FilePath | None = None
    participants: Sequence[str] = ()
    group: GroupLevel = GroupLevel()
    execution: Execution = Execution()  # noqa: RUF009
    defaults: Sequence[Analysis] | None = None

    def __post_init__(self) -> None:
        # Each participant once, in the order given.
        labels = dict.fromkeys(label.removeprefix("sub-") for label in self.participants)
        object.__setattr__(self, "participants", tuple(labels))
        # Nodes run in folders of their own, where a relative path would lead nowhere.
        analyses = [other.with_paths(lambda path: Path(path).absolute()) for other in self.analyses]
        object.__setattr__(self, "analyses", tuple(analyses))
        # In lower case, since some file systems do not tell the cases apart.
        _refuse_repeats([f"{other.name} ({other.part})".lower() for other in analyses], "analyses")
        _refuse_repeats([other.name for other in name_sources(analyses)], "sources")

    @property
    def dataset(self) -> Dataset:
        """Where the inputs are."""
        preprocessed = Path(self.fmriprep_dir).absolute() if self.fmriprep_dir else None
        return Dataset(Path(self.bids_dir).absolute(), preprocessed)

    @property
    def output_path(self) -> Path:
        """`output_dir`, made absolute."""
        return Path(self.output_dir).absolute()

    def check_output(self) -> None:
        """Refuse an output folder that holds inputs."""
        output = self.output_path.resolve()
        if output in [root.resolve() for root in self.dataset.roots().values()]:
            raise InputError(
                f"{self.output_dir} holds the input. Give the results a folder of their own."
            )
        check_output_dir(output)
