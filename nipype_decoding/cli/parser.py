"""The command line, made from the declared options."""

import argparse
from collections.abc import Sequence
from dataclasses import Field
from pathlib import Path
from typing import Any

from nipype_decoding import __version__
from nipype_decoding.study.options import PIPELINES, every_option, sections
from nipype_decoding.study.options.base import flag_of
from nipype_decoding.study.options.shared import Execution

_METAVARS = {Path: "PATH", dict: "NAME=VALUES", str: "NAME", object: "NAME"}


def make_parser(explained: str | None = None) -> argparse.ArgumentParser:
    """It takes every option. Its help shows the common ones, or all of the pipeline `explained`."""
    parser = argparse.ArgumentParser(
        prog="nipype-decoding",
        usage="%(prog)s BIDS_DIR OUTPUT_DIR {participant,group} [options]",
        description="Find where and when the brain holds information about a task variable.",
        epilog=None if explained else "For all options of a pipeline: %(prog)s --help PIPELINE",
        argument_default=argparse.SUPPRESS,
        add_help=False,
    )
    parser.add_argument("bids_dir", type=Path, help="the BIDS dataset, for its events")
    parser.add_argument("output_dir", type=Path, help="where results and reports go")
    parser.add_argument("level", choices=["participant", "group"], help="run participant first")
    parser.add_argument(
        "-h",
        "--help",
        nargs="?",
        action=_Help,
        choices=list(PIPELINES),
        metavar="PIPELINE",
        help="show the common options, or all of a pipeline",
    )
    parser.add_argument("--version", action="version", version=__version__)
    parser.add_argument(
        "--pipeline",
        choices=list(PIPELINES),
        metavar="NAME",
        help=f"{', '.join(PIPELINES)} (default: decoding)",
    )
    parser.add_argument(
        "--config",
        type=Path,
        metavar="PATH",
        help="a study file, or a TOML file of options; flags win",
    )

    # Every option is accepted, so that a misplaced one gets a helpful error. Help shows only some.
    shown = sections(PIPELINES[explained], Execution) if explained else {}
    for group, declared in sections(*PIPELINES.values(), Execution).items():
        section = parser.add_argument_group(group.__doc__) if explained else parser
        for option in declared:
            argument = _argument(option)
            if not (group in shown if explained else option.metadata.get("common")):
                argument["help"] = argparse.SUPPRESS
            section.add_argument(f"--{flag_of(option)}", dest=option.name, **argument)
    # The spelling of other BIDS Apps.
    parser.add_argument(
        "--participant_label",
        dest="participant_labels",
        nargs="+",
        action="extend",
        help=argparse.SUPPRESS,
    )
    return parser


class _Help(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        make_parser(values or getattr(namespace, "pipeline", None)).print_help()
        parser.exit()


def _argument(option: Field) -> dict[str, Any]:
    rules = option.metadata
    default: Any = option.default
    kind = rules["kind"]
    text = rules["help"]
    if default not in (None, (), "", False):
        text += f" (default: {' '.join(map(str, default)) if rules.get('many') else default})"
    if kind is bool:
        return {"action": argparse.BooleanOptionalAction, "help": text}
    argument = {"type": {dict: _pair, object: str}.get(kind, kind), "help": text}
    if "choices" in rules:
        argument["choices"] = rules["choices"]
    else:
        argument["metavar"] = _METAVARS.get(kind, "N")
    if rules.get("many") or kind is dict:
        argument |= {"nargs": "+", "action": "extend"}
    return argument


def _pair(text: str) -> tuple[str, list[str]]:
    name, equals, values = text.partition("=")
    if not (name and equals and values):
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=VALUE[,VALUE]")
    return name.strip(), [value.strip() for value in values.split(",")]


def parse_arguments(argv: Sequence[str] | None) -> dict[str, Any]:
    """What was given, by keyword."""
    arguments = vars(make_parser().parse_args(argv))
    for name, option in every_option().items():
        # NAME=VALUES pairs become one dictionary, and a repeated name adds its values.
        if option.metadata["kind"] is dict:
            for key, values in arguments.pop(name, []):
                arguments.setdefault(name, {}).setdefault(key, []).extend(values)
    return arguments
