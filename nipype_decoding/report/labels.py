"""Words for results, in captions and on axes."""

import re

import numpy as np
import pandas as pd

from nipype_decoding.core.patterns import Patterns, set_columns

_SELF_EXPLAINING = ("pair", "contrast", "class", "model", "regressor", "analysis")


def describe_maps(samples: pd.DataFrame, with_time: bool = True) -> list[str]:
    """A few words for each map: its set and time."""
    parts = []
    for name in set_columns(samples):
        if samples[name].nunique() > 1:
            prefix = "" if name in _SELF_EXPLAINING else f"{name.replace('_', ' ').strip()} "
            parts.append(prefix + samples[name].astype(str))
    for name, prefix in {
        "time": "",
        "train_time": "trained at ",
        "test_time": "tested at ",
    }.items():
        if with_time and name in samples:
            parts.append(prefix + samples[name].map("{:.3g} s".format))
    return [", ".join(words) for words in zip(*parts, strict=True)] or [""] * len(samples)


def chance_of(maps: Patterns) -> np.ndarray:
    """A column of each map's chance level; 0 where it has none."""
    return np.broadcast_to(np.asarray(maps.samples.get("chance", 0.0), float), len(maps))[:, None]


def capitalized(text: str) -> str:
    """With a capital first letter, and the rest as it is."""
    return text[:1].upper() + text[1:]


def read_legend(maps: Patterns) -> dict[int, str]:
    """The name of each number in a map of labels."""
    # The legend reads "1: left; 2: right", and a name may itself hold a semicolon.
    parts = re.split(r"(?:^|; )(\d+): ", maps.samples["legend"].iloc[0])[1:]
    names = dict(zip(map(int, parts[::2]), parts[1::2], strict=True))
    if maps.samples["statistic"].iloc[0] != "overlap":
        return names
    # There, a voxel holds the sum of the numbers whose maps are significant in it.
    return {
        total: " and ".join(name for bit, name in names.items() if total & bit)
        for total in range(1, sum(names) + 1)
    }
