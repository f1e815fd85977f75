"""A policy's `extends`. It is resolved on the tree, so that each value keeps its file and line."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from auditor.errors import InputError
from auditor.spec.text import nearest, quoted
from auditor.spec.yaml_tree import Node, read_tree

Entries = dict[str, Node]
Find = Callable[[str, Path], Path]
"""From a policy's name, and the folder of the file that names it, to its file."""

_NOT_INHERITED = ("name", "author", "date")
"""With these, the report would credit the base."""


def with_bases(policy: Node, find: Find, problems: list[str]) -> Node:
    """Return the policy with no `extends`. Raise InputError if a base cannot be had."""
    if not isinstance(policy.value, dict) or _named_base(policy.value) is None:
        return policy
    chain, seen = [policy.value], {os.path.realpath(policy.file)}
    while (named := _named_base(chain[-1])) is not None:
        try:
            chain.append(_base(named, find, seen, problems))
        except InputError as error:
            raise InputError(f"{named.place} (extends): {error}") from error
    entries: Entries = {}
    for own in reversed(chain):
        _refuse_repeated_ids(own)
        entries = _over(entries, own)
    return replace(policy, value=entries)


def _named_base(entries: Entries) -> Node | None:
    if "extends" not in entries and (slip := nearest("extends", entries)):
        raise InputError(
            f"{entries[slip].place}: unknown key {quoted(slip)}. Did you mean 'extends'?"
        )
    return entries.get("extends")


def _base(named: Node, find: Find, seen: set[str], problems: list[str]) -> Entries:
    if not isinstance(named.value, str) or named.is_null or not named.value:
        raise InputError("takes one built-in name or one file, as in `extends: default`.")
    file = find(named.value, named.file.absolute().parent)
    if (real := os.path.realpath(file)) in seen:
        raise InputError(
            f"{quoted(named.value)} leads back to this file, which makes a circle. Name another "
            "policy, or remove the key."
        )
    seen.add(real)
    tree, repeats = read_tree(file)
    if not isinstance(tree.value, dict):
        raise InputError(f"{file} is not a policy. Name a file that has keys such as `rules`.")
    problems += repeats
    return tree.value


def _over(base: Entries, own: Entries) -> Entries:
    entries = {key: node for key, node in base.items() if key not in _NOT_INHERITED}
    # A key with no value is absent, so it must not put the default in place of the base's.
    entries |= {key: node for key, node in own.items() if not (node.is_null and key in entries)}
    entries.pop("extends", None)
    if "rules" in base and "rules" in own and not (base["rules"].is_null or own["rules"].is_null):
        entries["rules"] = _rules(base["rules"], own["rules"])
    return entries


def _rules(base: Node, own: Node) -> Node:
    if not isinstance(base.value, list) or not isinstance(own.value, list):
        return own if isinstance(base.value, list) else base  # For the reader to refuse.
    rules = list(base.value)
    places = {id_: place for place, rule in enumerate(rules) if (id_ := _id(rule))}
    for rule in own.value:
        if (id_ := _id(rule)) in places:
            rules[places[id_]] = rule
        else:
            rules.append(rule)
    return replace(own, value=rules)


def _id(rule: Node) -> str:
    """Empty for a rule that the reader will refuse."""
    node = rule.value.get("id") if isinstance(rule.value, dict) else None
    return node.value if node and isinstance(node.value, str) else ""


def _refuse_repeated_ids(entries: Entries) -> None:
    """Once the rules are merged, the second of two would have replaced the first unseen."""
    rules, seen = entries["rules"].value if "rules" in entries else [], set()
    for rule in rules if isinstance(rules, list) else ():
        if (id_ := _id(rule)) and id_ in seen:
            raise InputError(
                f"{rule.place}: an earlier rule has the id {quoted(id_)} too. Give each its own."
            )
        seen.add(id_)
