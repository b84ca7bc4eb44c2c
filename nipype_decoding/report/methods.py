"""A methods paragraph, written from the settings in a result's sidecar."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from nipype_decoding.io.derivatives import NAME, Result

REFERENCES = {
    "Allefeld et al., 2016": "Allefeld C, Görgen K, Haynes JD (2016). Valid population inference "
    "for information-based imaging. NeuroImage 141:378-392.",
    "Bode, 2010": "Bode S (2010). From stimuli to motor responses: decoding rules and decision "
    "mechanisms in the human brain. MPI Series in Human Cognitive and Brain Sciences 123.",
    "Cortes and Vapnik, 1995": "Cortes C, Vapnik V (1995). Support-vector networks. Machine "
    "Learning 20:273-297.",
    "Esteban et al., 2019": "Esteban O, et al. (2019). fMRIPrep: a robust preprocessing pipeline "
    "for functional MRI. Nature Methods 16:111-116.",
    "Gorgolewski et al., 2011": "Gorgolewski K, et al. (2011). Nipype: a flexible, lightweight and "
    "extensible neuroimaging data processing framework in Python. Frontiers in Neuroinformatics 5:13.",
    "Kriegeskorte et al., 2006": "Kriegeskorte N, Goebel R, Bandettini P (2006). Information-based "
    "functional brain mapping. PNAS 103:3863-3868.",
    "Nichols and Holmes, 2002": "Nichols TE, Holmes AP (2002). Nonparametric permutation tests for "
    "functional neuroimaging: a primer with examples. Human Brain Mapping 15:1-25.",
}
_CONFOUNDS = {
    "motion": "six motion parameters",
    "motion24": "24 motion terms",
    "wm_csf": "white matter and CSF signals",
    "global_signal": "the global signal",
    "compcor": "up to six anatomical CompCor components",
    "scrub": "each high-motion volume",
}
_Record = Mapping[str, Any]


def describe(results: Sequence[Result]) -> list[str]:
    """Paragraphs on the models, analyses and tests behind `results`, each sentence once."""
    records = [each.metadata for each in results if "stage" in each.metadata.get("Settings", {})]
    paragraphs = [
        " ".join(dict.fromkeys(sentence for record in records for sentence in part(record)))
        for part in (_first_level, _analysis, _group)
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
        f"without smoothing, with {NAME} {record['Versions'][NAME]} on Nipype (Gorgolewski et al., 2011)."
    )
    if settings["model_n_bins"]:
        yield (
            f"For each target and run, a finite impulse response model estimated each class in "
            f"{settings['model_n_bins']} bins of one repetition time (Bode, 2010)."
        )
    else:
        yield "For each target and run, each class was modeled with SPM's canonical response."
    if settings["model_correct_only"]:
        yield "Where the events marked errors, only correct trials were used."
    for name, values in settings["model_keep"].items():
        yield f"Only trials with {name} equal to {' or '.join(values)} were used."
    nuisance = [
        "all other events",
        *(_CONFOUNDS[name] for name in settings["confounds"] if name != "none"),
    ]
    if set(settings["confounds"]) - {"none"}:
        nuisance.append("non-steady-state volumes")
    if "compcor" in settings["confounds"]:
        nuisance.append("fMRIPrep's cosine drift terms")
    elif settings["high_pass_s"]:
        nuisance.append(f"cosine drift terms ({settings['high_pass_s']:g} s cut-off)")
    noise = "with AR(1) noise" if settings["noise_model"] == "ar1" else "by ordinary least squares"
    yield f"The models included {_join(nuisance)}, and were fitted {noise}."
    if settings["normalize"]:
        yield "Estimates were divided by each voxel's residual standard deviation."


def _analysis(record: _Record) -> Iterator[str]:
    settings = record["Settings"]
    if settings["stage"] != "Decode":
        return
    if settings["center"]:
        yield "Patterns were centered within each run, and held-out patterns were scaled to the training patterns' length."
    yield (
        "A linear support vector machine (C = 1, one class against another; Cortes and Vapnik, 1995) "
        "was trained on all runs but one, and scored by its balanced accuracy on the held-out run."
    )
    if settings["model_by"]:
        yield f"Each level of {_join(settings['model_by'])} was decoded separately."
    for unit in ("voxels", "mm"):
        if f"radius_{unit}" in settings:
            yield (
                f"Decoding was done in a searchlight with a radius of {settings[f'radius_{unit}']:g} "
                f"{unit} (Kriegeskorte et al., 2006)."
            )
            break
    else:
        atlas = settings.get("atlas_file")
        yield f"Decoding was done in {f'each region of {atlas}' if atlas else 'the whole brain'}."
    if settings.get("train") == "bin":
        yield "For generalization over time, each bin's classifier was tested on every bin."
    if "across" in settings:
        yield (
            f"For generalization across {settings['across']}, classifiers were tested on one cue per "
            "class that they had not been trained on, averaging over all such choices."
        )


def _group(record: _Record) -> Iterator[str]:
    if "Participants" not in record:
        return
    settings, count = record["Settings"], len(record["Participants"])
    if settings.get("smoothing_fwhm_mm"):
        yield f"Maps were smoothed within the mask ({settings['smoothing_fwhm_mm']:g} mm FWHM)."
    flips = settings["n_permutations"]
    drawn = f"all {2**count:,}" if 2**count <= flips else f"{flips:,} random"
    yield (
        f"The results of {count} participants were tested against chance, one-sided, with {drawn} sign "
        "flips. The maximum t controlled the family-wise error over all locations and bins of each "
        f"analysis (Nichols and Holmes, 2002); the smallest attainable p was {1 / min(flips, 2**count):.2g}."
    )
    yield (
        "A significant accuracy shows that some people have the effect, not that most do "
        "(Allefeld et al., 2016)."
    )
