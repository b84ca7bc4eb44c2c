"""Plain decoding, RSA and encoding."""

from dataclasses import replace
from typing import Any

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.estimators.choice import predicts_numbers
from nipype_decoding.core.neighborhoods import Regions
from nipype_decoding.io.layout import is_surface_space
from nipype_decoding.io.stimuli import read_features
from nipype_decoding.methods import (
    Applied,
    Connectivity,
    Encoding,
    Identification,
    Reconstruction,
    Similarity,
    Weights,
)
from nipype_decoding.steps import Ceiling, Step, Test
from nipype_decoding.study.analysis import Analysis
from nipype_decoding.study.options.pipelines import DecodingOptions, EncodingOptions, RsaOptions
from nipype_decoding.study.options.shared import Models
from nipype_decoding.study.presets.building import (
    changed,
    decode_targets,
    fitting_fields,
    fmri_source,
    named_targets,
    single_trials,
    variant,
    with_controls,
)
from nipype_decoding.study.presets.places import chosen_places, has_radius, regions, searchlight

_MOST_FEATURES_BY_DEFAULT = 400
_INVERSION_TITLES = {
    "map": "MAP reconstruction",
    "ml": "maximum-likelihood reconstruction",
    "pixels": "one decoder per feature",
}


def decoding(options: DecodingOptions) -> list[Analysis]:
    """Where is there information about a variable?"""
    if options.apply:
        # As stimuli, the labels need not all occur in every run, as classes must.
        trials = decode_targets(options, [regions(options)], samples="lss", target_kind="stimulus")
        return [_with_method(analysis, Applied, options) for analysis in trials]
    main = decode_targets(options, chosen_places(options))
    if predicts_numbers(options.estimator):
        if options.pairwise or options.measures or options.cue or options.rt_check:
            raise InputError(
                "A regression runs without --pairwise, --measures, --cue or --rt-check."
            )
        main = [_with_predictions(analysis) for analysis in main]
    analyses = with_controls(options, main)
    if options.n_scales:
        if is_surface_space(options.space):
            raise InputError(
                "--n-scales splits volumes. On a surface, compare values of --radius-mm."
            )
        analyses += [
            variant(plain, "Scales", "by spatial scale", n_scales=options.n_scales)
            for plain in main
        ]
    for analysis in decode_targets(options, [regions(options)]) if options.weights else ():
        analyses.append(_with_method(variant(analysis, "Weights", "weights"), Weights, options))
    return analyses + [_connected(analysis, options) for analysis in main if options.connectivity]


def _with_predictions(analysis: Analysis) -> Analysis:
    # A prediction per trial and voxel would be too large to keep for a searchlight.
    measures = ["prediction"] if analysis.part == "regions" else []
    return replace(analysis, method=changed(analysis.method, {"measures": measures}))


def _with_method(analysis: Analysis, method: Any, options: Any, **more: Any) -> Analysis:
    given = fitting_fields(options, analysis.source) | more
    return replace(analysis, method=method(analysis.source.target, **given))


def _connected(analysis: Analysis, options: DecodingOptions) -> Analysis:
    seeds = regions(options)
    if not isinstance(seeds, Regions):
        raise InputError("--connectivity needs an atlas, masks or coordinates.")
    # Connectivity is a correlation over trials, so each needs its own pattern.
    trials = variant(analysis, "Connectivity", "connectivity", source=single_trials(analysis))
    return _with_method(
        trials, Connectivity, options, seeds=seeds if analysis.over.gives_maps else None
    )


def model_fields(options: Models) -> dict[str, Any]:
    """The fields of `ModelFiles`."""
    return {
        "models": options.model_rdms,
        "nuisance": options.nuisance_rdms,
        "comparison": options.comparison,
    }


def rsa(options: RsaOptions) -> list[Analysis]:
    """Where do patterns have the geometry that a model predicts?"""
    # A searchlight needs a model to fit. Regions always run, since their RDMs can be shown.
    places = chosen_places(options) if options.model_rdms or has_radius(options) else []
    if regions(options) not in places:
        places.append(regions(options))
    analyses = []
    for name, target in named_targets(options).items():
        source = fmri_source(options, target, target_kind="stimulus")
        models = model_fields(options)
        method = Similarity(
            target, by=options.by, metric=options.metric, whiten=options.whiten, **models
        )
        for over in places:
            steps: list[Step] = [Test()] if over.gives_maps else [Test(), Ceiling(target, **models)]
            analyses.append(
                Analysis(
                    name=name, title=target, source=source, method=method, over=over, group=steps
                )
            )
    return analyses


def encoding(options: EncodingOptions) -> list[Analysis]:
    """Which voxels follow which features of a stimulus, and what was shown?"""
    if bool(options.features) == bool(options.period):
        raise InputError("Give the stimuli's --features, or the --period of an angle such as 180.")
    # An angle belongs to a single trial. Features belong to a stimulus, which may recur.
    model = {"target_kind": "number", "samples": "lss"}
    inversions = options.reconstruct or ["ml"]
    if options.features:
        model = {"target_kind": "stimulus"}
        # Reconstructing thousands of features is slow and seldom meant, so it must be asked for.
        is_small = read_features(options.features).shape[1] - 1 <= _MOST_FEATURES_BY_DEFAULT
        inversions = options.reconstruct or (["map"] if is_small else [])
    if options.prior and "map" not in inversions:
        raise InputError("--prior needs --reconstruct map.")

    shared = {
        name: getattr(options, name)
        for name in ("features", "period", "n_channels", "by", "center")
    }
    places = [searchlight(options), regions(options)] if has_radius(options) else [regions(options)]
    analyses = []
    for name, target in named_targets(options).items():
        source = fmri_source(options, target, **model)
        main = Analysis(name=name, title=target, source=source, method=Encoding(target, **shared))
        identified = variant(main, "Identified", "identification")
        analyses.append(main)
        analyses += [
            replace(identified, method=Identification(target, **shared), over=over)
            for over in places
        ]
        for inversion in inversions:
            prior = options.prior if inversion == "map" else None
            method = Reconstruction(target, inversion=inversion, prior=prior, **shared)
            inverted = variant(main, inversion.title(), _INVERSION_TITLES[inversion])
            analyses.append(replace(inverted, method=method, over=regions(options)))
    return analyses
