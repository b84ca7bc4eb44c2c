"""A methods paragraph, written from the settings in the results' sidecars."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from nipype_decoding.io.derivatives import NAME, Result
from nipype_decoding.report.wording import CONFOUNDS, GROUP_TESTS, REFERENCES, RT_MODELS, SAMPLES

_Record = Mapping[str, Any]


def describe(results: Sequence[Result]) -> list[str]:
    """Paragraphs on the models, analyses and tests behind `results`, each sentence once."""
    records = [each.metadata for each in results]
    analyzed = [each for each in records if "stage" in each.get("Settings", {})]
    tested = [each for each in records if "Participants" in each]
    paragraphs = [
        " ".join(dict.fromkeys(sentence for record in own for sentence in part(record)))
        for part, own in ((_first_level, analyzed), (_analysis, analyzed), (_group, tested))
    ]
    return list(filter(None, paragraphs))


def references(paragraphs: Sequence[str]) -> list[str]:
    """The works that the paragraphs cite."""
    return [entry for key, entry in REFERENCES.items() if any(key in each for each in paragraphs)]


def _join(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _first_level(record: _Record) -> Iterator[str]:
    settings = record["Settings"]
    yield (
        f"fMRIPrep derivatives (Esteban et al., 2019) in {settings['space']} space were analyzed "
        f"without smoothing, with {NAME} {record['Versions'][NAME]} on Nipype (Gorgolewski et "
        "al., 2011)."
    )
    start, end = settings["model_window_s"]
    yield SAMPLES[settings["model_samples"]].format(start=start, end=end)
    if bins := settings["model_n_bins"]:
        yield (
            f"Responses were estimated in {bins} bins of one repetition time, without assuming "
            "their shape (Bode, 2010)."
        )
    else:
        yield "Events were convolved with SPM's canonical response."
    if settings["model_correct_only"]:
        yield "Where the events marked errors, only correct trials were used."
    for name, values in settings["model_keep"].items():
        yield f"Only trials with {name} equal to {' or '.join(values)} were used."
    if ratio := settings["model_min_class_ratio"]:
        yield (
            f"Runs whose rarest class had under {ratio:.0%} of the commonest one's trials were "
            "dropped, as were participants who lost more than half their runs."
        )
    nuisance = [CONFOUNDS[name] for name in settings["confounds"] if name != "none"]
    nuisance = ["all other events", *nuisance, *["non-steady-state volumes"] * bool(nuisance)]
    if "compcor" in settings["confounds"]:
        nuisance.append("fMRIPrep's cosine drift terms")
    elif settings["high_pass_s"]:
        nuisance.append(f"cosine drift terms ({settings['high_pass_s']:g} s cut-off)")
    noise = "with AR(1) noise" if settings["noise_model"] == "ar1" else "by ordinary least squares"
    yield f"The models included {_join(nuisance)}, and were fitted {noise}."
    if settings["model_rt_model"] != "none":
        yield RT_MODELS[settings["model_rt_model"]]
    if settings["normalize"] and settings["model_samples"] != "exemplar":
        yield "Estimates were divided by each voxel's residual standard deviation."


def _analysis(record: _Record) -> Iterator[str]:
    settings = record["Settings"]
    if "target" not in settings:
        return
    pooled, distances = (
        settings["model_samples"] == "exemplar",
        settings["stage"] == "DistanceToBound",
    )
    if settings["center"]:
        yield "Patterns were centered" + ("." if pooled else " within each run.")
        if not distances:
            yield "Held-out patterns were scaled to the training patterns' length."
    yield (
        "A linear support vector machine (C = 1, one class against another; Cortes and "
        "Vapnik, 1995) "
        "was scored by its balanced accuracy, leaving out "
        f"{'a quarter of the exemplars' if pooled else 'one run'} at a time."
    )
    if by := [name for name in settings["by"] if name != "bin"]:
        yield f"Each level of {_join(by)} was decoded separately."
    yield f"Decoding was done in {_place(settings)}."
    if settings.get("train") == "bin":
        yield "For generalization over time, each bin's classifier was tested on every bin."
    if "across" in settings:
        yield (
            f"For generalization across {settings['across']}, classifiers were tested on one cue "
            "per class that they had not been trained on."
        )
    if "cross" in settings:
        yield (
            f"Classifiers trained at one level of {settings['cross']} were tested at the others, "
            "in the held-out run."
        )
    if record.get("Measure") == "similarity":
        yield (
            "The classifier's confusion matrix was correlated with the participant's (Walther et "
            "al., 2009)."
        )
    if distances:
        yield (
            f"Within each class, {'training' if settings['in_sample'] else 'held-out'} "
            "patterns' distances from the boundary were "
            "rank-correlated with reaction times (Grootswagers et al., 2018); a negative "
            "correlation means readable in behavior."
        )
    if "n_null_maps" in settings and "Participants" not in record:
        yield (
            f"Labels were permuted within runs, up to {settings['n_permutations']:,} times, "
            "with the maximum "
            "as the correction. This shows that this person's data hold information, and "
            "says nothing about others."
        )


def _place(settings: _Record) -> str:
    for unit in ("voxels", "mm"):
        if f"radius_{unit}" in settings:
            return (
                f"a searchlight with a radius of {settings[f'radius_{unit}']:g} {unit} "
                "(Kriegeskorte et al., 2006)"
            )
    if localizer := settings.get("localizer"):
        return (
            f"the up to 250 strongest voxels (p < 0.001) of {_join(localizer['contrasts'])} in "
            f"the task {localizer['task']}"
        )
    return (
        f"each region of {settings['atlas_file']}"
        if "atlas_file" in settings
        else "the whole brain"
    )


def _group(record: _Record) -> Iterator[str]:
    settings = record["Settings"]
    if settings.get("template"):
        yield f"Maps and masks were warped to {settings['template']} with fMRIPrep's transforms."
    if settings.get("smoothing_fwhm_mm"):
        yield f"Maps were smoothed within the mask ({settings['smoothing_fwhm_mm']:g} mm FWHM)."
    if method := settings.get("method"):
        on_regions = "smoothing_fwhm_mm" not in settings and method in ("cluster-mass", "tfce")
        count, flips = len(record["Participants"]), settings["n_permutations"]
        drawn = f"all {2**count:,}" if 2**count <= flips else f"{flips:,} random"
        if settings.get("compare") or settings.get("alternative") == "two-sided":
            yield (
                "Differences were tested in both directions: by sign flips within participants, "
                "and by permuting labels between groups."
            )
        else:
            yield from (
                each.format(count=count, drawn=drawn, **settings)
                for each in GROUP_TESTS["max-t" if on_regions else method]
            )
    if settings.get("conjunction"):
        yield (
            "The conjunction took the larger p of both directions, so it shows that each is "
            "present (Nichols et al., 2005)."
        )
    if "dissociation" in settings:
        if "smoothing_fwhm_mm" in settings:
            yield (
                "Each participant was read where the other participants' difference peaked, and "
                "that choice was repeated for every sign flip."
            )
        yield (
            "A double dissociation required an interaction of region and condition, significant "
            "effects of opposite sign in the two regions, and information above chance in each."
        )
    if "n_bootstraps" in settings:
        yield (
            "Regions' shares of significant voxels were recomputed for "
            f"{settings['n_bootstraps']:,} resamples of the participants."
        )
