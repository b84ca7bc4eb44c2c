"""The ``nipype-decoding`` command, a BIDS App."""

import argparse
import logging
import sys
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from nipype_decoding import __version__
from nipype_decoding.core.errors import InputError
from nipype_decoding.settings import Settings, flag_of

logger = logging.getLogger("nipype_decoding")


def make_parser() -> argparse.ArgumentParser:
    """One option for each field of `Settings`."""
    parser = argparse.ArgumentParser(
        prog="nipype-decoding",
        description="Decode task variables from fMRIPrep derivatives.",
        argument_default=argparse.SUPPRESS,
    )
    parser.add_argument("bids_dir", type=Path, help="the BIDS dataset, for its events")
    parser.add_argument("output_dir", type=Path, help="where results and reports go")
    parser.add_argument(
        "level",
        choices=["participant", "group"],
        help="run group after participant, with the same options",
    )
    parser.add_argument("--version", action="version", version=__version__)
    for option in filter(lambda each: each.metadata, fields(Settings)):
        parser.add_argument(f"--{flag_of(option)}", dest=option.name, **_argument(option))
    return parser


def _argument(option: Any) -> dict[str, Any]:
    rules, default = option.metadata, option.default
    text = rules["help"]
    if default not in (None, ()):
        text += f" (default: {' '.join(default) if rules.get('many') else default})"
    if "only" in rules:
        text += f" [{', '.join(rules['only'])}]"
    if rules["kind"] is bool:
        return {"action": argparse.BooleanOptionalAction, "help": text}
    argument = {"type": _filter if rules["kind"] is dict else rules["kind"], "help": text}
    if "choices" in rules:
        argument["choices"] = rules["choices"]
    else:
        argument["metavar"] = {Path: "PATH", dict: "FILTER", str: "NAME"}.get(rules["kind"], "N")
    return argument | ({"nargs": "+", "action": "extend"} if rules.get("many") else {})


def _filter(text: str) -> tuple[str, list[str]]:
    name, equals, values = text.partition("=")
    if not (name and equals and values):
        raise argparse.ArgumentTypeError(f"'{text}' is not COLUMN=VALUE[,VALUE]")
    return name.strip(), [value.strip() for value in values.split(",")]


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    options = vars(make_parser().parse_args(argv))
    filters = options.pop("keep", [])
    for name, values in filters:
        options.setdefault("keep", {}).setdefault(name, []).extend(values)
    handler = logging.StreamHandler()
    handler.setFormatter(_Plain())
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        from nipype_decoding.workflows.running import run_study  # Slow; --help must not wait.

        return 0 if run_study(Settings(**options)) else 1
    except (InputError, OSError) as error:
        logger.error("%s", error)
        return 1
    except KeyboardInterrupt:
        logger.error("Interrupted. Run the same command again to resume.")
        return 130
    finally:
        logger.removeHandler(handler)


class _Plain(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        level = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        return level + record.getMessage()


if __name__ == "__main__":
    sys.exit(main())
