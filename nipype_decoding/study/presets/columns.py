"""Finding the visibility pipeline's columns in a study's events."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.tables import column, has_column, read_table
from nipype_decoding.study.options.pipelines import VisibilityOptions

logger = logging.getLogger("nipype_decoding")

_FILES_TO_READ = 12


def find_columns(options: VisibilityOptions, bids_dir: Path, is_quiet: bool) -> VisibilityOptions:
    """The options, with the category and the button that the events have."""
    events = _first_events(bids_dir, options.task)
    targets = options.targets or ("choice",)
    buttons = [name for name in ("button", "response_button") if has_column(events, name)]
    found = {
        "category": options.category or _find_category(events, targets),
        "button": options.button or next(iter(buttons), None),
    }
    for name, value in found.items():
        if not value and not is_quiet:
            logger.warning(
                "No column holds the %s, so its analyses are left out. Name it with --%s.",
                name,
                name,
            )
    # With more than two choices, the pipeline also decodes each pair.
    n_choices = column(events, targets[0]).nunique() if has_column(events, targets[0]) else 0
    return replace(
        options, category=found["category"], button=found["button"], has_many_classes=n_choices > 2
    )


def _first_events(root: Path, tasks: Sequence[str]) -> pd.DataFrame:
    """The study's first few events files, the same whoever is analyzed."""
    name = f"*task-{tasks[0]}_*events.tsv" if tasks else "*_events.tsv"
    tables = []
    for folder in [*sorted(root.glob("sub-*/"))[:_FILES_TO_READ], root]:
        # BIDS lets one events file at the top of a dataset serve everyone.
        paths = sorted(folder.glob(name if folder == root else f"**/{name}"))
        for path in paths[:_FILES_TO_READ]:
            try:
                tables.append(read_table(path))
            except InputError:
                continue  # That participant's own check reports it.
        if len(tables) >= _FILES_TO_READ:
            break
    return pd.concat(tables) if tables else pd.DataFrame()


def _find_category(events: pd.DataFrame, targets: Sequence[str]) -> str | None:
    labels = {
        name: set(column(events, name).dropna())
        for name in (*targets, "category", "stimulus", "trial_type")
        if has_column(events, name)
    }
    # The category is the column that has the same labels as the choice.
    choices = labels.pop(targets[0], set())
    return next((name for name, values in labels.items() if len(values & choices) > 1), None)
