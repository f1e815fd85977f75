"""Spec and policy files to their typed forms."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from auditor.errors import InputError
from auditor.spec.extending import with_bases
from auditor.spec.places import with_real_places
from auditor.spec.rules import Policy
from auditor.spec.schema import Spec
from auditor.spec.text import absolute_path, did_you_mean, from_file_name, listed, quoted
from auditor.spec.yaml_reader import Reading
from auditor.spec.yaml_tree import Node, read_tree, tree_of
from auditor.version import shipped_folder

POLICIES = shipped_folder("policies")

_Find = Callable[[str, Path], Path]
_WRITTEN_BY_REVIEW = {("groups", "checked_labels"), ("explain", "judgements")}
_STAND_IN_RULE = {"id": "accuracy", "check": "accuracy", "min": "0"}


def load_spec(path: str | os.PathLike[str] | Mapping[str, Any]) -> Spec:
    """Return the spec with absolute paths and its policy, or raise InputError with all problems.

    A mapping holds what the file would, and its paths start from the working folder.
    """
    problems: list[str] = []
    if isinstance(path, Mapping):
        file = Path.cwd() / "the spec"
        tree = tree_of(path, file)
    else:
        file = Path(path)
        tree, problems = read_tree(file)
        tree = with_real_places(tree)
    if isinstance(tree.value, dict):
        entries = dict(tree.value)
        find = partial(_policy_file, task=_stated_task(entries))
        entries["policy"] = _policy_tree(entries.get("policy"), tree, problems, find)
        _find_model_folders(entries)
        _restore_on(entries)
        tree = replace(tree, value=entries)
    reading = Reading(tree, Spec, problems)
    for keys, named in reading.paths.items():
        if keys not in _WRITTEN_BY_REVIEW and not os.path.exists(named):  # noqa: PTH110
            reading.complain(keys, _missing(named))
    spec = reading.result()
    spec._file = file.absolute()
    spec._places = {keys: node.place for keys, node in reading.nodes.items() if keys}
    return spec


def load_policy(name_or_path: str | Path) -> Policy:
    """Return a built-in policy by its name, or the one in a file."""
    tree, problems = read_tree(_policy_file(from_file_name(name_or_path), Path.cwd()))
    return Reading(with_bases(tree, _policy_file, problems), Policy, problems).result()


def built_in_policies() -> list[str]:
    return sorted(file.stem for file in POLICIES.glob("*.yaml"))


def _stated_task(entries: dict[str, Node]) -> str:
    model = entries["model"].value if "model" in entries else None
    return str(model["task"].value) if isinstance(model, dict) and "task" in model else ""


def _policy_file(name: str, folder: Path, task: str = "") -> Path:
    """A task may have its own version of each built-in policy, in a folder of its name."""
    built_in = built_in_policies()
    if name.lower() in built_in:
        versions = {own.name: own for own in POLICIES.iterdir() if own.is_dir()}
        return versions.get(task.strip().lower(), POLICIES) / f"{name.lower()}.yaml"
    if "\0" not in name and os.path.lexists(file := absolute_path(name, folder)):
        return file
    raise InputError(
        f"{quoted(name)} is neither a built-in policy ({listed(built_in)}) nor a file in "
        f"{folder}.{did_you_mean(name, built_in)}"
    )


def _policy_tree(node: Node | None, root: Node, problems: list[str], find: _Find) -> Node:
    """Return the policy's tree, whose nodes keep their file and lines inside the spec's."""
    if node is None or node.is_null:
        node = replace(node or root, value="default")
    try:
        return with_bases(_own_tree(node, root, problems, find), find, problems)
    except InputError as error:
        problems.append(str(error))
        # The load fails now. A valid stand-in lets the spec's other problems be listed too.
        rule = {key: replace(node, value=text) for key, text in _STAND_IN_RULE.items()}
        return replace(node, value={"rules": replace(node, value=[replace(node, value=rule)])})


def _own_tree(node: Node, root: Node, problems: list[str], find: _Find) -> Node:
    if not isinstance(node.value, str):
        return node
    try:
        tree, repeats = read_tree(find(node.value, root.file.absolute().parent))
    except InputError as error:
        raise InputError(f"{node.place} (policy): {error}") from error
    problems += repeats
    return tree


def _find_model_folders(entries: dict[str, Node]) -> None:
    """Make absolute each instrument that names a folder beside the spec, not a hub model."""
    section = entries.get("instruments")
    if section is None or not isinstance(section.value, dict):
        return
    names = dict(section.value)
    for role, node in names.items():
        if isinstance(node.value, str) and node.value and "\0" not in node.value:
            folder = absolute_path(node.value, node.file.absolute().parent)
            if os.path.isdir(folder):  # noqa: PTH112
                names[role] = replace(node, value=str(folder))
    entries["instruments"] = replace(section, value=names)


def _restore_on(entries: dict[str, Node]) -> None:
    """PyYAML reads the key `on` as true, so a spec that went through a script has it so."""
    data = entries["data"].value if "data" in entries else None
    joins = data["join"].value if isinstance(data, dict) and "join" in data else None
    for join in joins if isinstance(joins, list) else ():
        if isinstance(join.value, dict) and "on" not in join.value:
            for key in {"true", "True"} & join.value.keys():
                join.value["on"] = join.value.pop(key)


def _missing(path: Path) -> str:
    try:
        siblings = [entry.name for entry in path.parent.iterdir()][:2000]
    except OSError:
        siblings = []
    hint = did_you_mean(path.name, siblings) or " Paths are relative to the file that names them."
    return f"{path} does not exist.{hint}"
