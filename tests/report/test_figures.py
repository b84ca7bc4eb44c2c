"""Figures, findings and the files beside a report."""

import base64
import io
import re
from xml.etree import ElementTree

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from helpers import design, noise_volume, run_command
from matplotlib.figure import Figure
from matplotlib.image import imread

import nipype_decoding as nd
from nipype_decoding import LeaveOut, Patterns, Regions, Spheres, report
from nipype_decoding.io.derivatives import list_results, save_result
from nipype_decoding.report.canvas import as_svg
from nipype_decoding.report.page import render_report
from nipype_decoding.report.references import REFERENCES, as_bibtex, cited_in


def texts(figure):
    return " ".join(ElementTree.fromstring(as_svg(figure)).itertext())


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "brain"),
        ({"over": Spheres(radius_voxels=1)}, "z = "),
        ({"splits": LeaveOut(by="bin")}, "time (s)"),
        ({"splits": LeaveOut(train="bin", test="bin")}, "training time"),
        ({"splits": LeaveOut(pairwise=True)}, "$d$"),
        ({"measures": ["confusion"]}, "predicted"),
    ],
)
def test_a_result_picks_its_figure_and_takes_the_callers_axes(options, words):
    samples = design(3, ["a", "b", "c", "$d$"], bin=range(3))
    result = nd.decode(noise_volume(samples.assign(time=samples["bin"] * 2.0)), "label", **options)
    assert words in texts(result.plot())
    axis = Figure().add_subplot()
    assert result.plot(ax=axis, title="mine") is axis.figure and axis.has_data()


def test_nothing_is_cut_off_in_silence():
    values = np.random.default_rng(0).random((20, 100))
    assert "30 of 100 regions" in texts(
        report.plot_regions(Patterns(values[:1], {"chance": [0.5]}))
    )
    timed = Patterns(values, {"time": range(20), "chance": 0.5})
    assert "12 of 100 panels" in texts(report.plot_curves(timed))
    assert "8 of 20 maps" in texts(
        report.plot_maps(noise_volume(pd.DataFrame({"item": range(20)})))
    )


def test_peaks_have_sub_peaks_and_the_atlass_names():
    values = np.zeros((20, 5, 5, 1))
    values[2:18, 2, 2, 0] = 1 + np.interp(range(16), [0, 2, 7, 12, 15], [0, 5, 1, 3, 0])
    maps = Patterns.from_image(nib.Nifti1Image(values + 1e-3, np.eye(4)), {"chance": [0]})
    p = maps.replace(values=np.where(maps.values > 0.5, 0.01, 1))
    atlas = nib.Nifti1Image(1.0 + (np.indices((20, 5, 5))[0] > 9), np.eye(4))
    table = report.peak_table(maps, p, regions=Regions(atlas, ["back", "front"]))
    assert table[["cluster", "x (mm)", "region"]].values.tolist() == [
        ["1", 4, "back"],
        ["1a", 14, "front"],
    ]
    assert table["voxels"].iloc[0] == 16


def test_a_summary_in_a_notebook_keeps_labels_as_text():
    html = Patterns(np.eye(2), {"run": [1, 2], "<i>": ["<b>x</b>", "y"]})._repr_html_()
    assert "2 samples x 2 features" in html and "<b>x" not in html and "<i>" not in html


def test_every_reference_is_found_in_both_forms_and_becomes_bibtex():
    for key, entry in REFERENCES.items():
        authors, year = key.rsplit(", ", 1)
        assert cited_in([f"({key})"]) == cited_in([f"{authors} ({year})"]) == [entry]
        assert re.fullmatch(
            rf"@article\{{[a-z]+{year},\n(  \w+ = \{{.+\}},\n){{5,6}}\}}\n", as_bibtex(entry)
        )


def test_the_finding_states_the_saved_numbers_and_figures_are_files(study, tmp_path):
    options = ["--target", "rule", "--atlas", study / "sites.nii.gz", "--pipeline", "task-set"]
    for level in ("participant", "group"):
        assert run_command(study, "out", level, *options, "--n-bins", 3) == 0
    page = (tmp_path / "out/group.html").read_text()
    found = re.search(r"strongest in (\d), ([\d.]+) s: mean accuracy ([\d.]+)%", page)
    means = pd.read_table(next(tmp_path.glob("out/group/*rule_stat-mean_regions.tsv")))
    row = means[(means["region"] == int(found[1])) & np.isclose(means["time"], float(found[2]))]
    assert 100 * row["mean"].item() == pytest.approx(float(found[3]), abs=0.051)
    assert page.index("Findings") < page.index("no group result can be") < page.index("<img")
    names = re.findall(r"<small>(.+?)</small>", page)
    assert len(names) > 8 and all(
        (tmp_path / "out/group/figures" / name).exists() for name in names
    )
    assert (
        "@article{kriegeskorte2006" in (tmp_path / "out/group/figures/references.bib").read_text()
    )


def test_the_anatomy_shows_through_an_untested_map_in_the_svg_too():
    values = np.zeros((9, 9, 1, 1))
    values[4, 4] = 1
    everywhere = nib.Nifti1Image(np.ones((9, 9, 1)), np.eye(4))
    maps = Patterns.from_image(nib.Nifti1Image(values, np.eye(4)), {"chance": [0.0]}, everywhere)
    svg = as_svg(report.plot_maps(maps, bg_img=everywhere))
    overlay = re.findall(r'base64,\s*([^"]+)"', svg)[1]
    alpha = imread(io.BytesIO(base64.b64decode(overlay)))[..., 3]
    assert alpha.max() == 1 and np.count_nonzero(alpha) == 1


def test_an_untested_finding_names_the_planted_place_though_noise_ties_its_accuracy(tmp_path):
    samples = design(4, ["a", "b"])
    values = np.random.default_rng(0).standard_normal((8, 400))
    values[:, 390:] += 5 * (samples["label"] == "a").to_numpy()[:, None]
    regions = Regions(np.arange(400) // 10 + 1, [f"parcel{number}" for number in range(40)])
    measures = ["accuracy", "distinctness"]
    result = nd.decode(Patterns(values, samples), "label", over=regions, measures=measures)
    assert (result.select(statistic="accuracy").values[0, :39] == 1).any()
    save_result(result, tmp_path, {"sub": "01", "desc": "label"}, {})
    page, _ = render_report(list_results(tmp_path, "sub-01"), "one")
    assert "strongest by distinctness in parcel39: accuracy 100.0%" in page
