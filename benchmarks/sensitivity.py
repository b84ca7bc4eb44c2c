"""How much of a real effect each recipe finds. Usage: python benchmarks/sensitivity.py"""

import warnings
from collections.abc import Iterator
from itertools import combinations

import nibabel as nib
import numpy as np
import pandas as pd
import rsatoolbox
from nilearn.decoding import Decoder
from scipy.ndimage import gaussian_filter1d
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits
from validity.noise import DATA, HAXBY_TR_S
from workloads import print_header, print_row

from nipype_decoding import LeaveOut, Patterns, Regions, decode, first_level

RECIPES = ("Usual recipe", "Accuracy, unwhitened", "Accuracy", "Crossnobis by hand", "Distinctness")
N_PATCHES = 8


def haxby_betas(runs, **model) -> Patterns:
    """A beta per category in each of these runs, with the noise of those runs alone."""
    study = DATA / "haxby2001"
    derived = study / "derivatives" / "fmriprep" / "sub-1" / "func"
    bold, confounds, events = (
        np.array(sorted(paths))[runs].tolist()
        for paths in (
            derived.glob("*_bold.nii.gz"),
            derived.glob("*confounds_timeseries.tsv"),
            study.glob("sub-1/func/*_events.tsv"),
        )
    )
    betas = first_level(
        bold,
        events,
        "trial_type",
        mask=study / "slice_mask.nii.gz",
        confounds=confounds,
        repetition_time=HAXBY_TR_S,
        **model,
    )
    table = {"run": betas.samples["run"], "label": betas.samples["trial_type"]}
    return Patterns(betas.values, table, noise=betas.noise)


def stored(folder: str, target: str, **levels) -> list[Patterns]:
    """Each person's patterns in one of the public sets."""
    people = []
    for path in sorted((DATA / folder).glob("*.tsv")):
        table = pd.read_table(path).rename(columns={target: "label"})
        values = np.load(path.with_suffix(".npz"))["patterns"]
        people.append(Patterns(values, table).select(**levels))
    return people


def real_sets() -> Iterator[tuple[str, list[Patterns]]]:
    yield "Haxby, one slice, with residuals", [haxby_betas(range(12))]
    yield "Haxby, ventral temporal means", stored("haxby2001_vt_patterns", "category")
    yield "Fingers of one hand", stored("diedrichsen2013_two_hands", "finger", hand="A")
    yield "Fingers of the other hand", stored("diedrichsen2013_two_hands", "finger", hand="B")
    yield "Remembered quadrant", stored("li2025_spatial_memory", "quadrant")
    for name in ("first", "second"):
        yield f"Figures, {name} set", stored("miyawaki2008_figures", "image", set=name)


def peer_accuracy(model, patterns: Patterns) -> float:
    labels, runs = patterns.samples["label"], patterns.samples["run"]
    folds = LeaveOneGroupOut()
    return cross_val_score(model, patterns.values, labels, groups=runs, cv=folds).mean()


def nilearn_accuracy(patterns: Patterns) -> float:
    image = nib.Nifti1Image(patterns.values.T[:, None, None], np.eye(4))
    mask = nib.Nifti1Image(np.ones(image.shape[:3], "u1"), np.eye(4))
    labels = patterns.samples["label"].astype(str).to_numpy(str)
    runs = patterns.samples["run"].to_numpy()
    hits = []
    for train, test in LeaveOneGroupOut().split(labels, groups=runs):
        # Its own scores are one class against the rest, so the runs are held out here.
        sides = [
            nib.Nifti1Image(np.asarray(image.dataobj)[..., rows], np.eye(4))
            for rows in (train, test)
        ]
        decoder = Decoder(mask=mask, cv=3, screening_percentile=100).fit(sides[0], labels[train])
        hits.append(np.mean(decoder.predict(sides[1]) == labels[test]))
    return np.mean(hits)


def in_uneven_units(patterns: Patterns, rng) -> Patterns:
    """Each voxel times a factor of its own, whose logarithm has an SD of 1."""
    units = rng.lognormal(0, 1, patterns.values.shape[1])
    noise = None if patterns.noise is None else patterns.noise * units
    return Patterns(patterns.values * units, patterns.samples, noise=noise)


def print_accuracies() -> None:
    rng = np.random.default_rng(0)
    logistic = make_pipeline(StandardScaler(), LogisticRegression())
    columns = {
        "libsvm": lambda person: peer_accuracy(SVC(kernel="linear"), person),
        "Standardized logistic": lambda person: peer_accuracy(logistic, person),
        "nilearn": nilearn_accuracy,
        "Ours, unwhitened": lambda person: decode(person, "label", whiten=False).values.item(),
        "Ours": lambda person: decode(person, "label").values.item(),
        "Ours, uneven units": lambda person: decode(
            in_uneven_units(person, rng), "label"
        ).values.item(),
    }
    print_header("Accuracy in percent", *columns)
    for name, people in real_sets():
        means = [np.mean([score(person) for person in people]) for score in columns.values()]
        print_values(name, [100 * mean for mean in means])


def effects(patterns: Patterns, raw_values: np.ndarray, patches: np.ndarray) -> np.ndarray:
    """What each of `RECIPES` finds above chance, for every pair of classes in every patch."""
    options = {"over": Regions(patches), "splits": LeaveOut(pairwise=True)}
    raw = Patterns(raw_values, patterns.samples)
    usual = decode(raw, "label", center=False, **options)  # Exactly libsvm.
    unwhitened = decode(patterns, "label", whiten=False, **options)
    default = decode(patterns, "label", measures=["accuracy", "distinctness"], **options)
    by_hand = [crossnobis(patterns.take_features(patches == patch)) for patch in np.unique(patches)]
    found = [
        usual.values - 0.5,
        unwhitened.values - 0.5,
        default.select(statistic="accuracy").values - 0.5,
        np.transpose(by_hand),
        default.select(statistic="distinctness").values,
    ]
    return np.reshape(found, (len(RECIPES), -1)).T


def crossnobis(patterns: Patterns) -> np.ndarray:
    precision = rsatoolbox.data.noise.prec_from_residuals(patterns.noise.astype(float))
    labels = patterns.samples.to_dict("list")
    dataset = rsatoolbox.data.Dataset(patterns.values.astype(float), obs_descriptors=labels)
    rdm = rsatoolbox.rdm.calc_rdm(dataset, "crossnobis", "label", precision, "run")
    return rdm.dissimilarities[0]


def haxby_stand_ins() -> dict[tuple, np.ndarray]:
    """Each choice of four real runs stands for a participant."""
    # Runs are fitted apart, and up to eight keep all of their frames as noise.
    thirds = np.split(np.arange(12), 3)
    parts = [haxby_betas(runs) for runs in thirds]
    raw = np.vstack([haxby_betas(runs, normalize=False).values for runs in thirds])
    values = np.vstack([part.values for part in parts])
    noise = np.vstack([part.noise for part in parts]).reshape(12, -1, values.shape[1])
    table = pd.concat([part.samples for part in parts]).assign(run=np.repeat(range(12), 8))
    patches = np.arange(values.shape[1]) * N_PATCHES // values.shape[1] + 1
    found = {}
    for runs in combinations(range(12), 4):
        rows = table["run"].isin(runs).to_numpy()
        patterns = Patterns(values[rows], table[rows], noise=np.vstack(noise[list(runs)]))
        found[runs] = effects(patterns, raw[rows], patches)
    return found


def simulated_person(rng, noise_width: float, signal_width: float) -> np.ndarray:
    """Six runs of two betas in 65 voxels. A width is that of a Gaussian blur, in voxels.

    The effect is weak, because accuracy at its ceiling has no spread to measure an effect size by.
    """

    def draw(n_rows: int, width: float) -> np.ndarray:
        rows = gaussian_filter1d(rng.standard_normal((n_rows, 65)), width, mode="wrap")
        return rows / rows.std()

    table = pd.DataFrame({"run": np.repeat(range(6), 2), "label": [0, 1] * 6})
    values = draw(12, noise_width) + 0.2 * table[["label"]].to_numpy() * draw(1, signal_width)
    return effects(Patterns(values, table, noise=draw(600, noise_width)), values, np.ones(65, int))


def efficiency(people) -> np.ndarray:
    """The squared group effect size over the usual recipe's, from people x tests x recipes."""
    people = np.array(people)
    squared_sizes = (people.mean(axis=0) / people.std(axis=0, ddof=1)) ** 2
    typical = np.median(squared_sizes, axis=0)
    return typical / typical[0]


def print_efficiencies() -> None:
    rng = np.random.default_rng(0)
    print_header("Efficiency", *RECIPES)
    groups = [np.sort(runs) for _ in range(4) for runs in np.split(rng.permutation(12), 3)]
    stand_ins = haxby_stand_ins()
    print_values("Haxby, all 495 stand-ins", efficiency(list(stand_ins.values())))
    print_values("Haxby, twelve of them", efficiency([stand_ins[tuple(runs)] for runs in groups]))
    white = 0.1
    smooth = 1.5
    for name, widths in {
        "White noise, fine signal": (white, white),
        "Smooth noise, fine signal": (smooth, white),
        "Smooth noise, smooth signal": (smooth, 3 * smooth),
    }.items():
        print_values(name, efficiency([simulated_person(rng, *widths) for _ in range(1000)]))


def print_values(name: str, values) -> None:
    print_row(name, *(f"{value:.2f}" for value in values))


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        print_efficiencies()
        print_accuracies()
