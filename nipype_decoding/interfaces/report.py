"""The interface that writes reports."""

from pathlib import Path

from nipype.interfaces.base import Directory, File, TraitedSpec

from nipype_decoding.core.files import atomically
from nipype_decoding.interfaces.base import Stage, StageInputSpec, file, files, text, texts
from nipype_decoding.io.derivatives import as_results
from nipype_decoding.io.replacing import remove_figures


class _ReportInputSpec(StageInputSpec):
    result_files = files("files that SaveDerivative wrote", mandatory=True)
    title = text("the page's heading", mandatory=True)
    anatomy_file = file("the participant's anatomy in the maps' space, to draw them on")
    notices = texts("sentences for the top of the page")


class _ReportOutputSpec(TraitedSpec):
    out_file = file("one self-contained HTML page")
    figure_files = files("each figure as SVG, the table behind it, and the references as BibTeX")


class Report(Stage):
    """Draw results, and describe their methods from their sidecars.

    >>> Report(title="Participant 01").inputs.title
    'Participant 01'
    """

    input_spec = _ReportInputSpec
    output_spec = _ReportOutputSpec

    def _run(self) -> None:
        from nipype_decoding.report.page import render_report  # Other stages need no matplotlib.

        results = as_results(self.inputs.result_files)
        page, attachments = render_report(
            results, self.inputs.title, self.inputs.anatomy_file or None, self.inputs.notices or ()
        )
        self._results["out_file"] = self._folder / "page.html"
        self._results["out_file"].write_text(page, "utf-8")
        self._results["figure_files"] = [self._folder / name for name in attachments]
        for name, content in attachments.items():
            (self._folder / name).write_text(content, "utf-8")


class _SaveReportInputSpec(StageInputSpec):
    in_file = file("the page", mandatory=True)
    out_file = File(mandatory=True, hash_files=False, desc="where it goes")
    figure_files = files("the page's figures and tables")
    figures_dir = Directory(hash_files=False, desc="where those go, in place of any earlier ones")


class SaveReport(Stage):
    """Copy a report into place, atomically.

    >>> SaveReport(out_file="out/group.html").inputs.out_file
    'out/group.html'
    """

    input_spec = _SaveReportInputSpec
    output_spec = _ReportOutputSpec
    _always_run = True

    def _run(self) -> None:
        inputs = self.inputs
        copies = {Path(inputs.out_file): inputs.in_file}
        if inputs.figures_dir:
            copies |= {
                Path(inputs.figures_dir, Path(path).name): path
                for path in inputs.figure_files or ()
            }
            # Figures of analyses that the page no longer shows would be taken for current ones.
            remove_figures(Path(inputs.figures_dir), kept=copies)
        for destination, path in copies.items():
            with atomically(destination) as draft:
                draft.write_bytes(Path(path).read_bytes())
        self._results["out_file"] = inputs.out_file
