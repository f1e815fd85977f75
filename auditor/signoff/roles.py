"""Which of the policy's roles the approvals fill. Each role needs its own person and key."""

from collections.abc import Sequence
from dataclasses import dataclass

from auditor.record.schema import Record
from auditor.signoff.inspection import Signature
from auditor.signoff.text import person_key, role_key


@dataclass(frozen=True)
class Approver:
    signature: Signature
    trusted_name: str = ""
    listed: bool = False
    """Before `one_role_each`, such a key could fill every role that it signed in."""

    def marks(self, record: Record) -> set[str]:
        """Two approvers who share one of these are the same person."""
        if not record.one_role_each:
            return set() if self.listed else {self.signature.key}
        names = (self.signature.claim.name, self.trusted_name)
        return {self.signature.key, *(person_key(name) for name in names if name)}


def missing_roles(record: Record, approvers: Sequence[Approver]) -> list[str]:
    """The fewest roles that are left when each person fills at most one."""

    def left(roles: list[str], taken: set[str]) -> list[str]:
        if not roles:
            return []
        role, *rest = roles
        free = {
            frozenset(marks)
            for approver in approvers
            if role_key(approver.signature.claim.role) == role_key(role)
            and taken.isdisjoint(marks := approver.marks(record))
        }
        filled = (left(rest, taken | marks) for marks in sorted(free, key=sorted))
        return min([*filled, [role, *left(rest, taken)]], key=len)

    return left(list({role_key(role): role for role in record.policy.roles}.values()), set())


def why_missing(role: str, approvers: Sequence[Approver], kind: str) -> str:
    """`kind` is what would fill it, such as "trusted approval"."""
    line = f"missing role: no {kind} as {role}"
    if any(role_key(approver.signature.claim.role) == role_key(role) for approver in approvers):
        return (
            f"{line}. Whoever signed in it already fills another role, so someone else must sign."
        )
    return f"{line}."
