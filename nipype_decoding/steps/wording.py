"""The methods text of the group tests."""

from collections.abc import Iterator

from nipype_decoding.core.choices import SIGN_FLIP_METHODS
from nipype_decoding.core.patterns import Patterns
from nipype_decoding.core.spaces import Features

SMOOTHED = "Maps were smoothed within the mask ({:g} mm FWHM)."
MODERATED = "In maps of distinctness, the median mean square was added to each voxel's own."
SOME = (
    "Significant information shows that some people have the effect, not that most do (Allefeld "
    "et al., 2016)."
)

_FDR = (
    "The false discovery rate was held at 0.05 in each map or time course (Benjamini and Hochberg, "
    "1995), so about that share of the significant voxels may be false."
)
_CLUSTERS = "A significant cluster holds an effect somewhere, not at each of its points."
_MINIMUM = (
    "The minimum over participants was compared with {draws:,} combinations of their own "
    "permutation maps (Allefeld et al., 2016). The corrected p shows that someone has the effect, "
    "and the prevalence bound that at least that share of people does."
)
_CORRECTIONS = {
    "max-t": (
        "The maximum statistic controlled the family-wise error over all locations and bins of "
        "each analysis (Nichols and Holmes, 2002)."
    ),
    "cluster-mass": (
        "Clusters were formed at p < {threshold:g}, and the largest mass controlled the "
        f"family-wise error (Nichols and Holmes, 2002). {_CLUSTERS}"
    ),
    "tfce": (
        "The largest threshold-free cluster enhancement score controlled the family-wise error "
        f"(Smith and Nichols, 2009). {_CLUSTERS}"
    ),
    "t-fdr": f"The p-values came from t-tests. {_FDR}",
    "signed-rank": f"The p-values came from signed-rank tests. {_FDR}",
    "stelzer": (
        "Group means of the participants' own permutation maps gave each voxel's threshold (p < "
        "{threshold:g}), as in Stelzer et al. (2013). Where they pooled the sizes of all clusters, "
        f"the largest one of each draw controlled the family-wise error here. {_CLUSTERS}"
    ),
    "prevalence": f"{_MINIMUM} Unlike there, that bound was corrected for widespread effects too.",
    "allefeld": _MINIMUM,
}


def describe_correction(test: Patterns, method: str, threshold_p: float) -> str:
    """How its p-values were corrected. Regions without bins or sensors form no clusters."""
    if isinstance(test.space, Features) and method in SIGN_FLIP_METHODS:
        has_neighbors = test.space.positions is not None or test.samples.filter(like="bin").size
        method = method if has_neighbors else "max-t"
    draws = int(test.samples["n_permutations"].max())
    return _CORRECTIONS[method].format(threshold=threshold_p, draws=draws)


def describe_mean(test: Patterns, method: str, alternative: str | None) -> Iterator[str]:
    """How a mean was tested against chance."""
    count, draws = test.samples[["n_participants", "n_permutations"]].max().astype(int)
    sides = "two-sided" if alternative == "two-sided" else "one-sided"
    flips = ""
    if method in SIGN_FLIP_METHODS:
        # With few participants every possible flip is tried, and the p-value is exact.
        drawn = f"all {draws:,}" if draws == 2**count else f"{draws:,} random"
        flips = f", with {drawn} sign flips"
    yield f"The results of {count} participants were tested against chance, {sides}{flips}."
