"""Figures, methods text and HTML. The plotting functions return matplotlib figures."""

from nipype_decoding.report.behavior_charts import (
    plot_cells,
    plot_confusions,
    plot_distances,
    plot_shares,
)
from nipype_decoding.report.charts import plot_generalization, plot_regions, plot_time_courses
from nipype_decoding.report.maps import plot_maps
from nipype_decoding.report.tables import peak_table

__all__ = [
    "peak_table",
    "plot_cells",
    "plot_confusions",
    "plot_distances",
    "plot_generalization",
    "plot_maps",
    "plot_regions",
    "plot_shares",
    "plot_time_courses",
]
