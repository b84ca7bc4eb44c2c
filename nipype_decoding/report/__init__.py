"""Figures, methods text and HTML. The plotting functions return matplotlib figures."""

from nipype_decoding.report.behavior_charts import plot_cells, plot_distances, plot_shares
from nipype_decoding.report.eeg_charts import (
    plot_discrimination,
    plot_drifts,
    plot_psychometrics,
    plot_scalp_maps,
    plot_sensors,
    plot_single_trials,
)
from nipype_decoding.report.maps import plot_maps
from nipype_decoding.report.matrix_charts import plot_confusions, plot_pairs
from nipype_decoding.report.region_charts import (
    plot_null,
    plot_regions,
)
from nipype_decoding.report.stimulus_charts import plot_predictions, plot_rdms, plot_reconstructions
from nipype_decoding.report.tables import peak_table
from nipype_decoding.report.time_charts import plot_curves, plot_generalization, plot_time_courses

__all__ = [
    "peak_table",
    "plot_cells",
    "plot_confusions",
    "plot_curves",
    "plot_discrimination",
    "plot_distances",
    "plot_drifts",
    "plot_generalization",
    "plot_maps",
    "plot_null",
    "plot_pairs",
    "plot_predictions",
    "plot_psychometrics",
    "plot_rdms",
    "plot_reconstructions",
    "plot_regions",
    "plot_scalp_maps",
    "plot_sensors",
    "plot_shares",
    "plot_single_trials",
    "plot_time_courses",
]
