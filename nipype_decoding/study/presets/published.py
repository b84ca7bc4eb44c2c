"""The three published pipelines."""

from dataclasses import replace

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.estimators.choice import predicts_numbers
from nipype_decoding.core.neighborhoods import Regions, WholeBrain
from nipype_decoding.core.paths import PARTICIPANT
from nipype_decoding.methods import DistanceToBound
from nipype_decoding.steps import (
    Differences,
    Dissociation,
    Shares,
    SideBySide,
    Step,
    Test,
    TimeCourses,
)
from nipype_decoding.study.analysis import Analysis
from nipype_decoding.study.options.pipelines import (
    DistanceOptions,
    TaskSetOptions,
    VisibilityOptions,
)
from nipype_decoding.study.presets.building import (
    across_bins,
    changed,
    decode_targets,
    fitted_source,
    fitting_fields,
    in_pairs,
    named_targets,
    permutation_fields,
    with_controls,
    with_rt_models,
)
from nipype_decoding.study.presets.places import both_places, regions


def task_set(options: TaskSetOptions) -> list[Analysis]:
    """Where and when in a trial is there information? (Bode 2010, section 3.2)"""
    main = decode_targets(options, both_places(options), correct_only=True)
    analyses = []
    for analysis in with_controls(options, main):
        splits = getattr(analysis.method, "splits", None)
        # Latencies need one time course per region, not one per pair or direction.
        if splits and not (splits.cross or splits.pairwise):
            analysis = replace(analysis, group=(*analysis.group, TimeCourses()))
        analyses.append(analysis)
    if options.train:
        return analyses
    # Training at every time and testing at every other is done in regions alone.
    return analyses + [across_bins(analysis) for analysis in main if analysis.part == "regions"]


def visibility(options: VisibilityOptions) -> list[Analysis]:
    """Who holds the choice when the stimulus is clear, and who when it is not? (Bode 2010, 4.2)"""
    if predicts_numbers(options.estimator):
        raise InputError("The visibility pipeline decodes choices, and needs a classifier.")
    by = options.by or ("visibility",)
    targets = options.targets or ("choice",)
    choice = targets[0]
    category = options.category

    # A derived target: whether the choice was the category that was shown.
    correctness = f"{choice}={category}" if category and not options.betas else None
    targets = tuple(filter(None, [*targets, category, options.button, correctness]))
    options = replace(options, by=by, targets=targets)
    has_regions = not isinstance(regions(options), WholeBrain)
    has_maps = any(place.gives_maps for place in both_places(options))

    main = []
    pairs = []
    for analysis in decode_targets(options, both_places(options), min_class_ratio=0.25):
        target = analysis.title
        in_regions = analysis.part == "regions"
        measures: list[str] = list(options.measures)
        steps: list[Step] = [Test()]
        source = analysis.source
        if target in (choice, category):
            measures += ["auc", "confusion"] if in_regions else []
            steps.append(Differences(by[0]))
        # A map of where the levels' significant voxels overlap.
        if target == choice and not (in_regions or options.rt_check):
            steps.append(SideBySide())
        # The dissociation is tested once: between the user's regions, or else between peaks.
        is_its_place = in_regions if has_regions else has_maps and not in_regions
        if target == choice and is_its_place:
            steps.append(Dissociation(by[0]))
        if target == category and not options.betas:
            # The participant's own confusions are tabulated, to compare the classifier's with.
            source = changed(source, {"choice": choice})
            measures.append("similarity")
        method = changed(analysis.method, {"measures": measures})
        # Optional, since someone who hardly ever guesses one way leaves no class to decode.
        analysis = replace(analysis, source=source, method=method, group=steps, optional=True)
        if target == correctness:
            analysis = replace(analysis, name="correctness", title="correct against error")
        main.append(analysis)
        if target in (choice, category) and options.has_many_classes and not options.pairwise:
            pairs.append(in_pairs(analysis))
    return [*with_controls(options, main), *pairs]


def distance_to_bound(options: DistanceOptions) -> list[Analysis]:
    """Where is information in a form that predicts behavior? (Grootswagers et al. 2018)"""
    test = Test(method="cluster-mass")
    atlas = regions(options)
    # Shares of a group map need regions that are the same for everyone.
    is_shared = isinstance(atlas, Regions) and PARTICIPANT not in repr(atlas)
    analyses = []
    for name, target in named_targets(options).items():
        # Errors have reaction times of another kind, unless the times are other people's.
        source = fitted_source(
            options, target, samples="lss", correct_only=not options.behavior_file
        )
        reads_column = options.behavior_file or options.betas  # A first level renames it.
        method = DistanceToBound(
            target,
            exemplar=options.exemplar,
            behavior_file=options.behavior_file,
            rt_column=options.rt_column if reads_column else "response_time",
            in_sample=options.in_sample,
            **fitting_fields(options, source),
            **permutation_fields(options),
        )
        for over in both_places(options):
            steps: list[Step] = [test]
            if over.gives_maps and is_shared and isinstance(atlas, Regions):
                steps.append(Shares(atlas, n_bootstraps=options.n_bootstraps, **test.procedure()))
            analyses.append(
                Analysis(
                    name=name, title=target, source=source, method=method, over=over, group=steps
                )
            )
    return with_rt_models(options, analyses)
