"""From the options that several pipelines share to sources and analyses."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

from nipype_decoding.core.choices import N_NULL_MAPS, RT_MODELS, TWO_STEP_METHODS
from nipype_decoding.core.errors import InputError
from nipype_decoding.core.estimators.choice import Estimator, predicts_numbers
from nipype_decoding.core.neighborhoods import EachFeature, Neighborhoods
from nipype_decoding.core.splits import LeaveOut
from nipype_decoding.io.names import make_labels
from nipype_decoding.methods import Activation, Decoding
from nipype_decoding.sources import ExistingBetas, FirstLevel, Source
from nipype_decoding.steps import Conjunction, SideBySide, Test, Versus
from nipype_decoding.study.analysis import Analysis
from nipype_decoding.study.options.pipelines import ClassifyingOptions, FittingOptions, FmriOptions
from nipype_decoding.study.options.shared import Classifier, Trials
from nipype_decoding.study.presets.places import confinement


def named_targets(options: Trials) -> dict[str, str]:
    """Each target, under its label for file names."""
    # Existing betas name their conditions in a column of that name.
    targets = options.targets or (("condition",) if getattr(options, "betas", None) else ())
    if not targets:
        raise InputError("Name the events columns to analyze with --target.")
    return dict(zip(make_labels(targets), targets, strict=True))


def fields_from(options: Any, part: type) -> dict[str, Any]:
    """The options that are set, and have the name of one of the part's fields."""
    values = {field.name: getattr(options, field.name, None) for field in fields(part)}
    if "task" in values:
        # One task is recorded as text, the way that a study file gives it.
        values["task"] = options.task[0] if len(options.task) == 1 else options.task
    return {name: value for name, value in values.items() if value not in (None, ())}


def fmri_source(options: FmriOptions, target: str, **defaults: Any) -> Source:
    """Existing betas or a first level. `defaults` are the pipeline's own, for the latter."""
    if options.betas:
        given = fields_from(options, ExistingBetas)
        return ExistingBetas(options.betas, target, table=options.betas_table, **given)
    given = defaults | fields_from(options, FirstLevel)
    if "n_bins" in given:
        # The user's number of bins replaces the pipeline's length in seconds.
        given.pop("fir_s", None)
    return FirstLevel(target, **given)


def fitted_source(options: FittingOptions, target: str, **defaults: Any) -> Source:
    """A source with the patterns that the classifier's options call for."""
    # A number belongs to a trial, so a regression needs single trials.
    if predicts_numbers(options.estimator):
        defaults |= {"samples": "lss", "target_kind": "number"}
    if options.exemplar:
        defaults |= {"samples": "exemplar", "within": options.exemplar}
    sides = {**(options.train or {}), **(options.test or {})}
    # Columns that tell training from test rows need patterns of their own at each level.
    defaults["across"] = tuple(name for name in sides if name != target)
    if options.leave_out != "run":
        defaults["fold_column"] = options.leave_out
    return fmri_source(options, target, **defaults)


def fitting_fields(options: Any, source: Source, default: str = "svm") -> dict[str, Any]:
    """The fields of a method that fits an estimator, from `Classifier` and `Classes` options."""
    is_modeled = isinstance(source, FirstLevel)  # Its patterns declare what is held out.
    held_out = None if is_modeled else options.leave_out
    return {
        "splits": LeaveOut(held_out, by=options.by, train=options.train, test=options.test),
        "center": options.center,
        "whiten": options.whiten,
        "estimator": _estimator(options, default),
    }


def _estimator(options: Classifier, default: str) -> Any:
    tuning = {name: getattr(options, name) for name in ("penalty", "n_selected", "n_components")}
    if isinstance(options.estimator, str | None):
        return Estimator(options.estimator or default, **tuning)
    if any(tuning.values()):
        raise InputError("A penalty, selection and components go with an estimator's name.")
    return options.estimator


def permutation_fields(options: Any) -> dict[str, Any]:
    """The fields of `Permuting`. A two-step group test needs permutations."""
    needed = N_NULL_MAPS if options.group_method in TWO_STEP_METHODS else 0
    return {"n_permutations": options.n_label_permutations or needed, "seed": options.seed or 0}


def decode_targets(
    options: ClassifyingOptions, places: Sequence[Neighborhoods], **defaults: Any
) -> list[Analysis]:
    """Decode each target in each place."""
    analyses = []
    for name, target in named_targets(options).items():
        source = fitted_source(options, target, **defaults)
        given = fitting_fields(options, source) | permutation_fields(options)
        method = Decoding(target, measures=options.measures, **given)
        analyses += [
            Analysis(name=name, title=target, source=source, method=method, over=over)
            for over in places
        ]
    return analyses


def changed(part: Any, changes: Mapping[str, Any]) -> Any:
    """A copy with those of the `changes` that it has fields for."""
    names = {field.name for field in fields(part)}
    return replace(part, **{name: value for name, value in changes.items() if name in names})


def variant(
    analysis: Analysis,
    tag: str,
    title: str,
    *,
    source: Mapping[str, Any] | None = None,
    splits: Mapping[str, Any] | None = None,
    **method: Any,
) -> Analysis:
    """A related analysis: `tag` and `title` are appended, and the rest is changed."""
    # A variant gives its scores and their test, without the main analysis's extras.
    plain = {"measures": (), "tables": False} | method
    if splits:
        plain["splits"] = replace(analysis.method.splits, **splits)  # type: ignore[attr-defined]
    return replace(
        analysis,
        name=analysis.name + tag,
        title=f"{analysis.title}, {title}",
        source=changed(analysis.source, source or {}),
        method=changed(analysis.method, plain),
        group=analysis.group[:1],
    )


def in_pairs(analysis: Analysis) -> Analysis:
    """Each pair of classes on its own."""
    return variant(analysis, "Pairs", "pairs of classes", splits={"pairwise": True})


def across_bins(analysis: Analysis) -> Analysis:
    """Train at each time, and test at every one."""
    sides = {"train": "bin", "test": "bin"}
    return variant(analysis, "AcrossBins", "across time", splits=sides)


def variants(options: Any, analyses: Sequence[Analysis]) -> list[Analysis]:
    """What the `Variants` options ask of every target, or of the first."""
    # The first target may have two analyses: a searchlight, and regions.
    first = [analysis for analysis in analyses if analysis.name == analyses[0].name]
    more = list(map(in_pairs, analyses)) if options.pairwise else []
    if (options.cue or options.cross) and options.train:
        raise InputError("--cue and --cross choose what trains and tests. Leave --train out.")
    for analysis in first if options.cue else ():
        # Each cue needs patterns of its own, to be held out.
        cues = {"within": options.cue}
        more.append(
            variant(
                analysis, "AcrossCues", f"across {options.cue}", source=cues, across=options.cue
            )
        )
    more += [_crossed(analysis, options.cross, options.by) for analysis in first if options.cross]
    for analysis in analyses if options.control_for else ():
        controlled = {"confound": options.control_for, "control": options.control}
        title = f"controlled for {options.control_for}"
        more.append(
            variant(analysis, "Controlled", title, source=single_trials(analysis), **controlled)
        )
    return more


def single_trials(analysis: Analysis) -> dict[str, Any]:
    """The change that makes a first level give a pattern per trial."""
    return {} if getattr(analysis.source, "per_trial", True) else {"samples": "lss", "within": None}


def _crossed(analysis: Analysis, column: str, by: Sequence[str]) -> Analysis:
    # The crossed column is no longer analyzed level by level.
    others = tuple(name for name in by if name != column)
    crossed = variant(
        analysis,
        "Crossed",
        f"across {column}",
        source={"by": others, "across": (column,)}
        if isinstance(analysis.source, FirstLevel)
        else {},
        splits={"by": others, "cross": column},
    )
    # A shared code should decode in both directions.
    both = Conjunction(column, **crossed.group[0].procedure())
    return replace(crossed, group=(*crossed.group, both))


def with_controls(options: ClassifyingOptions, analyses: list[Analysis]) -> list[Analysis]:
    """The analyses, and those that the options add to them."""
    more = variants(options, analyses)
    if options.univariate:
        more += [_univariate(options, analysis) for analysis in analyses]
    if options.rt_check:
        more += [_speed(options, other) for other in analyses if other.name == analyses[0].name]
    return [*with_rt_models(options, analyses), *more]


def with_rt_models(options: FittingOptions, analyses: list[Analysis]) -> list[Analysis]:
    """With ``--rt-check``, each analysis under each RT model, and their comparison."""
    if not options.rt_check:
        return analyses
    plain = []
    modeled = []
    for analysis in analyses:
        procedure = analysis.group[0].procedure()
        steps = list(analysis.group)
        # The first of these is no RT model, which the analysis itself has.
        for model in RT_MODELS[1:]:
            tag = model.title()
            modeled.append(
                variant(analysis, f"Rt{tag}", f"{model} RT model", source={"rt_model": model})
            )
            question = f"no RT model minus {model}"
            # A shorter regressor gets larger betas, so the models' patterns differ in scale.
            difference = Versus(
                modeled[-1].name,
                tag=f"Minus{tag}",
                question=question,
                same_scale=False,
                **procedure,
            )
            steps.append(difference)
        steps.append(SideBySide([other.name for other in modeled[-2:]], **procedure))
        plain.append(replace(analysis, group=steps))
    return [*plain, *modeled]


def _speed(options: FittingOptions, analysis: Analysis) -> Analysis:
    target = f"split({options.rt_column})"
    # Speed takes the place of the target, so whatever shaped the target's classes is undone.
    model: dict[str, Any] = {
        "target": target,
        "within": None,
        "samples": "run-wise",
        "classes": {},
        "choice": None,
    }
    decoded = variant(analysis, "", "", source=model, target=target)
    return replace(decoded, name="RtSplit", title="fast against slow trials")


def _univariate(options: FmriOptions, analysis: Analysis) -> Analysis:
    over = EachFeature(**confinement(options)) if analysis.over.gives_maps else analysis.over
    method = Activation(analysis.source.target, by=options.by)
    plain = variant(analysis, "Univariate", "univariate")
    return replace(plain, method=method, over=over, group=[Test()])
