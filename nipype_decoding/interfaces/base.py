"""What all interfaces share."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from nipype.interfaces.base import (
    BaseInterfaceInputSpec,
    File,
    SimpleInterface,
    TraitedSpec,
    Undefined,
    isdefined,
    traits,
)

from nipype_decoding import __version__
from nipype_decoding.core.choices import MAX_PERMUTATIONS
from nipype_decoding.core.errors import InputError
from nipype_decoding.core.neighborhoods import Regions
from nipype_decoding.core.parts import as_record
from nipype_decoding.core.paths import paths_in
from nipype_decoding.core.patterns import Patterns
from nipype_decoding.core.spaces.mesh import BUNDLED
from nipype_decoding.core.storage import load_patterns, sibling
from nipype_decoding.core.tables import write_table
from nipype_decoding.io.fingerprints import fingerprint


def file(desc: str, **metadata: Any) -> Any:
    """A file that exists. Its path is made absolute, since nodes run in folders of their own."""
    return _AbsoluteFile(exists=True, desc=desc, **metadata)


def files(desc: str, **metadata: Any) -> Any:
    """A list of files that stays a list when it has one item."""
    return traits.List(_AbsoluteFile(exists=True), desc=desc, **metadata)


def column_name(desc: str, **metadata: Any) -> Any:
    """The name of a column, which cannot be empty."""
    return Checked(_check_name, "the name of a column", desc=desc, hash_files=False, **metadata)


def _check_name(value: Any) -> None:
    if not (isinstance(value, str) and value.strip()):
        raise InputError(f"it takes the name of a column, not {value!r}.")


def text(desc: str, **metadata: Any) -> Any:
    """Text, which Nipype must not take for the name of a file."""
    return traits.Str(desc=desc, hash_files=False, **metadata)


def texts(desc: str, **metadata: Any) -> Any:
    """A list of texts."""
    return traits.List(traits.Str, desc=desc, hash_files=False, **metadata)


def trial_filter() -> Any:
    """Which events count as trials."""
    desc = "column: values of the trials to use"
    return traits.Dict(traits.Str, traits.List(traits.Str), hash_files=False, desc=desc)


def sets() -> Any:
    """What is analyzed separately."""
    return texts("columns whose levels are analyzed separately")


def centering() -> Any:
    """Removes what a run adds to all of its patterns."""
    return traits.Bool(True, usedefault=True, desc="subtract each run's mean pattern")


def whitening() -> Any:
    """Makes noise alike in every direction."""
    return traits.Bool(True, usedefault=True, desc="divide by the noise's covariance")


def reaction_times() -> Any:
    """Their column."""
    return traits.Str(
        "response_time", usedefault=True, hash_files=False, desc="the column of reaction times"
    )


def mesh_files() -> Any:
    """The shape of a surface."""
    return files("for a surface: the left and the right midthickness .surf.gii file")


def mesh_name() -> Any:
    """Or the name of the one that needs no files."""
    return traits.Enum("", BUNDLED, desc=f"or else '{BUNDLED}', which nilearn bundles")


def threads() -> Any:
    """Results do not depend on it, so changing it reruns nothing."""
    return traits.Range(low=1, value=1, usedefault=True, nohash=True, desc="number of threads")


def seed() -> Any:
    """For random draws."""
    return traits.Range(low=0, value=0, usedefault=True, desc="seed of the random draws")


def permutations() -> Any:
    """For a group test."""
    return traits.Range(1, MAX_PERMUTATIONS, 5000, usedefault=True, desc="permutations at most")


def part(kind: type, desc: str, **metadata: Any) -> Any:
    """A source, a method or the like. `StageInputSpec` hashes its record and its files."""
    return traits.Instance(kind, desc=desc, nohash=True, recorded=True, **metadata)


def parts(kind: type, desc: str, **metadata: Any) -> Any:
    """A list of such."""
    return traits.List(
        traits.Instance(kind), minlen=1, desc=desc, nohash=True, recorded=True, **metadata
    )


class Checked(traits.TraitType):
    """Any value that `check` accepts. Its `InputError` is raised when the value is set."""

    def __init__(self, check: Callable[[Any], object], info_text: str, **metadata: Any) -> None:
        super().__init__(Undefined, **metadata)
        self._check = check
        self.info_text = info_text

    def validate(self, objekt: Any, name: str, value: Any) -> Any:
        try:
            self._check(value)
        except (InputError, TypeError) as error:
            raise traits.TraitError(f"{name}: {error}") from None
        return value


class _AbsoluteFile(File):
    def validate(self, objekt: Any, name: str, value: Any, return_pathlike: bool = False) -> Any:
        if isinstance(value, list) and len(value) == 1:  # As a stage gives it for one target.
            value = value[0]
        # Not resolve(): the target of a git-annex link has lost its BIDS name.
        path = Path(super().validate(objekt, name, value)).absolute()
        return path if return_pathlike else str(path)


class StageInputSpec(BaseInterfaceInputSpec):
    """Inputs that are hashed in full."""

    package_version = traits.Str(
        __version__, usedefault=True, desc="hashed, so that a new release computes anew"
    )

    def get_hashval(self, hash_method: str | None = None) -> tuple[list, str]:
        """Add what Nipype's hash misses: files' names and content, and every field of a part."""
        described, _ = super().get_hashval(hash_method)
        values = self.get_traitsfree()
        # Ports that hold files are known by the ends of their names.
        read = paths_in(
            [
                value
                for name, value in values.items()
                if name.endswith(("_file", "_files", "_sidecars"))
            ]
        )
        # Nipype would hash an object by its repr, which may hold an address or leave out fields.
        for name in sorted(set(self.trait_names(recorded=True)) & set(values)):
            described.append((name, as_record(values[name])))
            items = values[name] if isinstance(values[name], list) else [values[name]]
            read += [str(path) for item in items for path in self._files_of(item)]
        contents = [(path, fingerprint(path)) for path in read if Path(path).is_file()]
        described.append(("contents", contents))
        return described, hashlib.md5(repr(described).encode(), usedforsecurity=False).hexdigest()

    def _files_of(self, item: Any) -> list[Path]:
        return item.files() if hasattr(item, "files") else []


class PatternsInputSpec(StageInputSpec):
    """One `Patterns`, on two ports."""

    in_file = file("4D image, CIFTI file, or table of regions", mandatory=True)
    samples_file = file("table with one row per volume")


class CohortInputSpec(StageInputSpec):
    """One `Patterns` per participant."""

    in_files = files("each participant's 4D image, CIFTI file, or table of regions", mandatory=True)
    samples_files = files("each participant's table with one row per volume")


class WithEffectsInputSpec(CohortInputSpec):
    """Information and activation, per participant."""

    effect_files = files("each participant's mean responses, of the same kind as in_files")
    effect_samples_files = files("their tables")


class PatternsOutputSpec(TraitedSpec):
    """One `Patterns`, on two ports."""

    out_file = file("4D image, CIFTI file, or table of regions")
    samples_file = file("table with one row per map")


def _lasting_folder(folder: Path) -> Path:
    """Where a stage's files keep the tables, sidecars and noise estimates that lie beside them.

    By default Nipype deletes each file of a node that no connection names, except under
    ``_nipype``. The link hides that name, which `DataSink` would make part of its own paths.
    """
    if not (folder / "_inputs.pklz").exists():  # The stage runs on its own, and not in a node.
        return folder
    (folder / "_nipype").mkdir(exist_ok=True)
    link = folder / "files"
    if not link.exists():
        link.symlink_to("_nipype")
    return link


class Stage(SimpleInterface):
    """A `SimpleInterface` whose `_run` works in the folder that it is given."""

    def _run_interface(self, runtime: Any) -> Any:
        self._folder = _lasting_folder(Path(runtime.cwd))
        self._run()
        return runtime

    def _run(self) -> None:
        raise NotImplementedError

    def _given(self, *names: str) -> dict[str, Any]:
        """Those of the named inputs that are set."""
        values = {name: getattr(self.inputs, name, Undefined) for name in names}
        return {name: value for name, value in values.items() if isdefined(value)}

    def _load(self) -> Patterns:
        return load_patterns(self.inputs.in_file, self.inputs.samples_file or None)

    def _cohort(self, data: str = "in_files", samples: str = "samples_files") -> Iterator[Patterns]:
        """Each participant's patterns, read as they are needed."""
        paths: Sequence[str] = getattr(self.inputs, data) or []
        # Without tables, each file's own lies beside it.
        tables = getattr(self.inputs, samples) or [None] * len(paths)
        if len(tables) != len(paths):
            raise InputError(f"{data} has {len(paths)} files and {samples} has {len(tables)}.")
        return map(load_patterns, paths, tables, strict=True)

    def _mesh(self) -> Any:
        return list(self.inputs.mesh_files or ()) or self.inputs.mesh_name or None

    def _atlas(self) -> Regions:
        paths = list(self._given("atlas_file", "atlas_right_file").values())
        # Two files are the hemispheres of a surface.
        return Regions(paths if paths[1:] else paths[0], self.inputs.atlas_labels_file or None)

    def _effects(self) -> list[Patterns]:
        return list(self._cohort("effect_files", "effect_samples_files"))

    def _store(self, patterns: Patterns, name: str) -> tuple[str, str]:
        path = patterns.save(self._folder / name)
        return str(path), str(sibling(path, ".tsv"))

    def _save(self, patterns: Patterns, name: str) -> None:
        saved = self._store(patterns, name)
        self._results["out_file"], self._results["samples_file"] = saved

    def _save_each(self, parts: Sequence[Patterns], name: str, data: str, samples: str) -> None:
        saved = [self._store(part, f"{name}_{i}") for i, part in enumerate(parts)]
        self._results[data] = [pair[0] for pair in saved]
        self._results[samples] = [pair[1] for pair in saved]

    def _write(self, table: Any, name: str) -> str:
        path = self._folder / f"{name}.tsv"
        write_table(table, path)
        return str(path)

    def _write_each(self, **tables: Any) -> None:
        """Write each table, for the output ``<name>_file``."""
        self._results.update(
            {f"{name}_file": self._write(table, name) for name, table in tables.items()}
        )
