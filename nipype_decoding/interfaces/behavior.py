"""The interface that summarizes choices."""

import pandas as pd
from nipype.interfaces.base import TraitedSpec

from nipype_decoding.core.analyses.behavior import confusion_matrices, summarize_choices
from nipype_decoding.core.errors import concerning
from nipype_decoding.core.patterns import matching
from nipype_decoding.core.tables import column, read_table
from nipype_decoding.interfaces.base import (
    Stage,
    StageInputSpec,
    file,
    files,
    text,
    texts,
    trial_filter,
)


class _SummarizeBehaviorInputSpec(StageInputSpec):
    events_files = files("BIDS events, one per run", mandatory=True)
    category = text("the column of presented categories", mandatory=True)
    choice = text("the column of chosen categories", mandatory=True)
    by = texts("columns whose levels are summarized separately")
    keep = trial_filter()


class _SummarizeBehaviorOutputSpec(TraitedSpec):
    behavior_file = file("hit rates, d' and choice shares per category")
    confusions_file = file("the participant's confusion matrices")


class SummarizeBehavior(Stage):
    """Hit rates, d', choice balance and confusion matrices.

    >>> SummarizeBehavior(category="category", choice="choice", by=["visibility"]).inputs.by
    ['visibility']
    """

    input_spec = _SummarizeBehaviorInputSpec
    output_spec = _SummarizeBehaviorOutputSpec

    def summarize(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The two tables."""
        inputs = self.inputs
        tables = []
        by = list(inputs.by or ())
        keep = dict(inputs.keep or {})
        for path in inputs.events_files:
            # A row that is repeated in full is one trial.
            table = read_table(path).drop_duplicates()
            with concerning(path):
                tables.append(
                    pd.DataFrame(
                        {
                            name: column(table, name)
                            for name in (inputs.category, inputs.choice, *by, *keep)
                        }
                    )
                )
        events = pd.concat(tables, ignore_index=True)
        arguments = events[matching(events, keep)], inputs.category, inputs.choice, by
        return summarize_choices(*arguments), confusion_matrices(*arguments)

    def _run(self) -> None:
        behavior, confusions = self.summarize()
        self._write_each(behavior=behavior, confusions=confusions)
