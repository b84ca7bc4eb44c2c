"""A searchlight over M/EEG sensors."""

from dataclasses import dataclass

import numpy as np

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.neighborhoods.base import Block, Layout, Neighborhoods
from nipype_decoding.core.spaces import Features, Space


@dataclass(frozen=True, kw_only=True, repr=False)
class SensorPatches(Neighborhoods):
    """Each sensor together with its neighbors, for patterns from `Patterns.from_epochs`.

    Examples
    --------
    >>> SensorPatches().describe()
    'each sensor with its neighbors'
    """

    kind = "sensors"

    def _phrase(self) -> str:
        return "each sensor with its neighbors"

    def locate(self, space: Space, usable: np.ndarray) -> Layout:
        if not isinstance(space, Features) or (space.neighbors() < 0).all():
            raise InputError("A sensor searchlight needs epochs with a montage. Use set_montage.")
        kept = np.flatnonzero(usable)
        # Each sensor's number among the usable ones. The last entry keeps the padding at -1.
        position = np.append(np.where(usable, np.cumsum(usable) - 1, -1), -1)
        patches = np.c_[np.arange(len(kept)), position[space.neighbors()[kept]]]

        def block(part: slice) -> Block:
            is_member = patches[part] >= 0
            starts = np.cumsum([0, *is_member.sum(axis=1)])
            return Block(starts, patches[part][is_member].astype(np.uint32))

        return Layout(space, locations=kept, block=block, largest=patches.shape[1], usable=kept)
