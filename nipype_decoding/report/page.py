"""One self-contained HTML page from a list of results."""

from typing import Any

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from nipype_decoding import __version__
from nipype_decoding.io.derivatives import Result
from nipype_decoding.report import methods
from nipype_decoding.report.blocks import DRAWERS, Block, trial_counts
from nipype_decoding.report.canvas import as_data_url


def render_report(results: list[Result], title: str) -> str:
    """A section per analysis, then the methods."""
    grouped: dict[tuple, list[Result]] = {}
    for result in results:
        heading = result.metadata.get("Title", result.entities.get("desc", "Results"))
        grouped.setdefault(
            (heading, result.entities.get("task"), result.entities.get("space")), []
        ).append(result)
    keys = list(grouped)
    families = [key[0].split(",")[0] for key in keys]
    keys = [
        key
        for _, key in sorted(
            zip(map(families.index, families), keys, strict=True), key=lambda pair: pair[0]
        )
    ]
    several = len({key[1:] for key in keys}) > 1
    sections = [
        {
            "title": key[0] + (f" (task {key[1]}, {key[2]})" if several else ""),
            "blocks": [_rendered(block) for block in _blocks(grouped[key])],
        }
        for key in keys
    ]
    in_group = any("sub" not in each.entities for each in results)
    warnings = [
        f"sub-{each.entities['sub']}: {text}" if in_group and "sub" in each.entities else text
        for each in results
        for text in each.metadata.get("Warnings", [])
    ]
    paragraphs = methods.describe(results)
    loader = jinja2.PackageLoader("nipype_decoding.report", ".")
    return (
        jinja2.Environment(loader=loader, autoescape=True)
        .get_template("page.html.jinja")
        .render(
            title=title,
            version=__version__,
            subtitle="; ".join(
                dict.fromkeys(f"task {task}, {space} space" for _, task, space in keys)
            ),
            simulated=any(each.metadata.get("Simulated") for each in results),
            warnings=list(dict.fromkeys(warnings)),
            sections=sections,
            methods=paragraphs,
            references=methods.references(paragraphs),
        )
    )


def _blocks(results: list[Result]) -> list[Block]:
    def kind(result: Result) -> tuple[str, str | None]:
        return result.entities["suffix"], result.entities.get("stat")

    def place(result: Result) -> tuple:
        on_maps = "statmap" in kind(result) or "smoothing_fwhm_mm" in result.metadata.get(
            "Settings", {}
        )
        return not on_maps, list(DRAWERS).index(kind(result))

    drawn = sorted((each for each in results if kind(each) in DRAWERS), key=place)
    blocks = [block for each in drawn for block in DRAWERS[kind(each)](each, results)]
    if trials := [each for each in results if kind(each)[0] == "trials"]:
        blocks += trial_counts(trials)
    return blocks


def _rendered(block: Block) -> dict[str, Any]:
    parts: dict[str, Any] = {"caption": block.caption, "folded": block.folded}
    if isinstance(block.content, Figure):
        parts["image"] = as_data_url(block.content)
    elif block.content is not None:
        parts["header"] = list(block.content.columns)
        parts["rows"] = [list(map(_cell, row)) for row in block.content.itertuples(index=False)]
    return parts


def _cell(value: Any) -> str:
    if pd.isna(value):
        return "n/a"
    return (
        f"{value:.3g}"
        if pd.api.types.is_float(value) and abs(value) < 1
        else f"{value:.4g}"
        if pd.api.types.is_float(value)
        else str(value)
    )
