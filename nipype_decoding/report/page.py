"""One self-contained HTML page from a list of results, and its figures as files."""

import base64
import io
import re
from collections.abc import Sequence
from typing import Any

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from nipype_decoding import __version__
from nipype_decoding.core.tables import write_table
from nipype_decoding.io.derivatives import Result, having
from nipype_decoding.report import methods
from nipype_decoding.report.blocks import PARTICIPANT, Block
from nipype_decoding.report.canvas import as_svg
from nipype_decoding.report.map_blocks import Scenery
from nipype_decoding.report.references import as_bibtex, cited_in
from nipype_decoding.report.sections import Section, make_sections
from nipype_decoding.report.viewer import Viewer

_MOST_ROWS = 50
_MOST_VIEWER_BYTES = 8_000_000
_PIXELS_PER_INCH = 125


def render_report(
    results: Sequence[Result],
    title: str,
    anatomy_file: str | None = None,
    notices: Sequence[str] = (),
) -> tuple[str, dict[str, str]]:
    """The page, and by name the text of each figure, of its table and of the references."""
    in_group = any("sub" not in result.entities for result in results)
    sections, origins = make_sections(results, in_group)
    scenery = Scenery(anatomy_file, having(results, stat="parcels"))
    writer = _Writer()
    threats = [section.threats(in_group) for section in sections]
    findings = [list(section.findings()) for section in sections]
    rendered = [
        {
            "title": section.title,
            "findings": findings[number],
            "threats": threats[number],
            "same_as": _first_with_threats(sections, findings, threats, number),
            "blocks": writer.render(section, scenery),
        }
        for number, section in enumerate(sections)
    ]
    paragraphs = methods.describe(_main_first(results))
    references = cited_in(paragraphs)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("nipype_decoding.report", "."), autoescape=True
    )
    page = environment.get_template("page.html.jinja").render(
        title=title,
        subtitle=" · ".join(filter(None, ["; ".join(origins), f"nipype_decoding {__version__}"])),
        simulated=any(result.metadata.get("Simulated") for result in results),
        notices=notices,
        warnings=list(dict.fromkeys(text for texts in threats for text in texts)),
        sections=[section for section in rendered if section["blocks"] or section["findings"]],
        anatomies=writer.anatomies,
        methods=paragraphs,
        references=references,
    )
    return page, writer.files | {"references.bib": "\n".join(map(as_bibtex, references))}


def _first_with_threats(
    sections: list[Section], findings: list[list[str]], threats: list[list[str]], number: int
) -> str | None:
    """The title of an earlier finding with the same threats. Variants of an analysis share them."""
    for earlier in range(number):
        if findings[earlier] and threats[earlier] == threats[number]:
            return sections[earlier].title
    return None


def _main_first(results: Sequence[Result]) -> list[Result]:
    """Analyses that lend their source a name come before their variants."""
    return sorted(
        results, key=lambda result: result.metadata.get("Title") != result.metadata.get("Target")
    )


class _Writer:
    """Turns blocks into what the template shows, and collects their files."""

    def __init__(self) -> None:
        self.files: dict[str, str] = {}
        self.anatomies: list[dict[str, Any]] = []
        self._viewer_bytes = 0
        self._count = 0

    def render(self, section: Section, scenery: Scenery) -> list[dict[str, Any]]:
        name = "".join(word.title() for word in re.findall("[a-zA-Z0-9]+", section.title))[:60]
        return [self._block(block, name) for block in section.blocks(scenery)]

    def _viewer(self, viewer: Viewer) -> dict[str, Any]:
        """Viewers share their anatomy, and stop before they make the page hard to send."""
        self._viewer_bytes += len(viewer.maps["maps"]["data"])
        if self._viewer_bytes > _MOST_VIEWER_BYTES:
            caption = "This page has no room for another viewer. Open the map's own file."
            return {"caption": caption, "folded": False}
        if viewer.anatomy not in self.anatomies:
            self.anatomies.append(viewer.anatomy)
        number = self.anatomies.index(viewer.anatomy)
        return {"viewer": viewer.maps | {"anatomy": f"anatomy-{number}"}}

    def _block(self, block: Block, name: str) -> dict[str, Any]:
        parts: dict[str, Any] = {"caption": block.caption, "folded": block.folded}
        content = block.content
        table = block.table
        if content is None:
            return parts
        if isinstance(content, Viewer):
            return parts | self._viewer(content)
        self._count += 1

        # Numbered, so that the files sort as they appear on the page.
        stem = parts["file"] = f"{self._count:02d}{name}_figure"
        if isinstance(content, Figure):
            # As an image, a figure cannot run scripts, nor share its IDs with another.
            svg = self.files[f"{stem}.svg"] = as_svg(content)
            parts["image"] = base64.b64encode(svg.encode()).decode()
            parts["width"] = round(content.get_figwidth() * _PIXELS_PER_INCH)
        else:
            table = content
            parts["header"] = [
                str(name).strip("()") if name == PARTICIPANT else name for name in table
            ]
            rows = table.head(_MOST_ROWS).itertuples(index=False)
            parts["rows"] = [list(map(_cell, row)) for row in rows]
            parts["n_rows"] = len(table)
        if table is not None:
            buffer = io.StringIO()
            # A user's column may have the name of one of the figure's own.
            table = table.loc[:, ~table.columns.duplicated()]
            write_table(table.rename(columns={PARTICIPANT: "participant"}), buffer)
            self.files[f"{stem}.tsv"] = buffer.getvalue()
        return parts


def _cell(value: Any) -> str:
    if pd.isna(value):
        return ""
    if pd.api.types.is_float(value):
        return f"{value:.{3 if abs(value) < 1 else 4}g}"
    return str(value)
