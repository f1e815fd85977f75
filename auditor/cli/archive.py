import contextlib
import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from auditor.cli._options import PATH, ask_passphrase, key_option, trust_option, warn
from auditor.errors import AuditorError
from auditor.signoff.text import printable

if TYPE_CHECKING:
    from auditor.archive.entry import Entry
    from auditor.archive.interface import LockMode
    from auditor.archive.put import Kept

_store = click.option(
    "--store", "place", metavar="PLACE", required=True, help="A folder, or s3://BUCKET/FOLDER."
)
_id = click.argument("id_", metavar="ID")


@click.group("archive", short_help="Keep signed bundles in a folder or on S3.")
def command() -> None:
    """Keep signed bundles under a hash-chained index, and unsigned ones until they are signed."""


@command.command("put", short_help="Add a signed bundle, or hold an unsigned one.")
@click.argument("bundle", type=PATH)
@_store
@trust_option()
@click.option(
    "--retain-until",
    metavar="DATE",
    type=click.DateTime(["%Y-%m-%d"]),
    help="The last day to keep it, YYYY-MM-DD. On S3, all but the annex is locked until then.",
)
@click.option(
    "--lock",
    type=click.Choice(["compliance", "governance"]),
    help="S3's mode. Default: compliance, which nobody can lift.",
)
@click.option("--pending", is_flag=True, help="Hold an unsigned bundle for its reviewer.")
def put(
    bundle: Path,
    place: str,
    trust: tuple[Path, ...],
    retain_until: datetime.datetime | None,
    lock: "LockMode | None",
    pending: bool,
) -> None:
    """Add BUNDLE if it verifies. Nothing is overwritten, and it is safe to run again.

    Prints `id=`, which names the audit, and `head=`, to keep elsewhere for `verify --head`.
    """
    from auditor.archive.open_store import open_store
    from auditor.archive.pending import hold
    from auditor.archive.put import put_bundle
    from auditor.signoff.trust import load_trust

    if lock and not retain_until:
        raise click.UsageError("--lock needs --retain-until.")
    _warn_of_burned_in_text(bundle)
    if pending:
        if trust or retain_until:
            raise click.UsageError("--pending takes neither --trust nor --retain-until.")
        id_, is_signed = hold(open_store(place), bundle)
        state = "already signed and archived" if is_signed else "pending"
        click.echo(f"The audit is {state}.", err=True)
        click.echo(f"id={id_}")
        return
    if not trust:
        raise click.UsageError(
            "Give --trust for a signed bundle, or --pending for an unsigned one."
        )
    until = retain_until.date() if retain_until else None
    kept = put_bundle(open_store(place), bundle, load_trust(trust), retain_until=until, mode=lock)
    _print_kept(kept, "Archived" if kept.added else "Already archived, so nothing was added")


@command.command("list", short_help="List the audits, pending ones too.")
@_store
def list_(place: str) -> None:
    """List what the index says, oldest first. `verify` checks it."""
    from auditor.archive.index import read_index
    from auditor.archive.open_store import open_store
    from auditor.archive.pending import pending_ids, pending_summary

    store = open_store(place)
    index = read_index(store)
    audits = index.audits
    for entry in audits.values():
        click.echo(_line(entry))
    for id_ in (id_ for id_ in pending_ids(store) if id_ not in audits):
        audit = pending_summary(store, id_)
        about = f"{audit.finished.date()}  {audit.title}: {audit.verdict}; " if audit else ""
        click.echo(printable(f"{id_}  {about}pending"))
    if index.head:
        click.echo(f"head={index.head}")


@command.command("get", short_help="Fetch a bundle.")
@_id
@_store
@click.option("--out", metavar="DIR", required=True, type=PATH, help="A new folder for the bundle.")
@trust_option()
@click.option("--pending", is_flag=True, help="Fetch an unsigned bundle, to review it.")
def get(id_: str, place: str, out: Path, trust: tuple[Path, ...], pending: bool) -> None:
    """Fetch the latest signed copy of the audit ID, checked against the index.

    This exits 4 while the audit is only pending. With --trust, it must verify too.
    """
    from auditor.archive.get import get_bundle, get_pending
    from auditor.archive.open_store import open_store
    from auditor.signoff.trust import load_trust

    if pending and trust:
        raise click.UsageError("A pending bundle is unsigned, so leave out --trust.")
    if pending:
        get_pending(open_store(place), id_, out)
    else:
        entry = get_bundle(open_store(place), id_, out, load_trust(trust) if trust else None)
        click.echo(_line(entry), err=True)
    click.echo(out)


@command.command("verify", short_help="Check the index, every file and every signature.")
@_store
@trust_option()
@click.option("--head", metavar="HEAD", help="A head kept elsewhere, which the index must hold.")
def verify(place: str, trust: tuple[Path, ...], head: str | None) -> None:
    """Check that the archive is as it was written, and exit 4 if it is not."""
    from auditor.archive.open_store import open_store
    from auditor.archive.verify import verify_archive
    from auditor.record.phrases import counted
    from auditor.signoff.trust import load_trust

    trusted = load_trust(trust) if trust else None
    index, warnings = verify_archive(open_store(place), trust=trusted, head=head)
    for entry in index.audits.values():
        click.echo(_line(entry))
    warn(map(printable, warnings))
    if not trust:
        warn(["Without --trust, signatures were checked against the archive's own keys."])
    if head is None:
        warn(["Without --head, an index that was cut short or rewritten may not show."])
    click.echo(f"Verified: {counted(len(index.audits), 'audit')}, as archived.")
    if index.head:
        click.echo(f"head={index.head}")


@command.command("erase", short_help="Remove an archived audit's pictures for good.")
@_id
@_store
@click.option("--reason", required=True, help="Why. It stays in the archive, so name no one.")
@key_option
@trust_option()
def erase(id_: str, place: str, reason: str, key_file: Path, trust: tuple[Path, ...]) -> None:
    """Delete all pictures, captions and image names of the audit ID, under a signed entry.

    The rest stays, and verifies. --trust must cover a signer of the audit, and this key.
    """
    from auditor.archive.get import erase_archived
    from auditor.archive.open_store import open_store
    from auditor.signoff.keys import load_signing_key
    from auditor.signoff.trust import load_trust

    if not trust:
        raise click.UsageError("Give --trust, to be sure that the audit verifies afterwards.")
    store, key = open_store(place), load_signing_key(key_file, ask_passphrase)
    kept, warnings = erase_archived(store, id_, key, load_trust(trust), reason=reason)
    warn(warnings)
    _print_kept(kept, "Erased here, but not from copies, backups or the cache")


@command.command("discard", short_help="Delete a pending bundle that nobody will sign.")
@_id
@_store
def discard(id_: str, place: str) -> None:
    """Delete the pending bundle ID, with its pictures. Signed bundles are never deleted."""
    from auditor.archive.get import discard_pending
    from auditor.archive.open_store import open_store

    click.echo(f"Discarded {discard_pending(open_store(place), id_)}.")


def _warn_of_burned_in_text(folder: Path) -> None:
    from auditor.record.bundle import EVIDENCE, open_bundle
    from auditor.record.phrases import BURNED_IN_TEXT

    # What is wrong with the bundle is said when it is verified.
    with contextlib.suppress(AuditorError):
        if open_bundle(folder).record.data.dicom and (folder / EVIDENCE).is_dir():
            warn([f"{BURNED_IN_TEXT} `auditor archive erase` removes archived pictures."])


def _print_kept(kept: "Kept", what: str) -> None:
    click.echo(f"{what}:\n{_line(kept.entry)}", err=True)
    click.echo(f"id={kept.entry.id}\nhead={kept.head}")


def _line(entry: "Entry") -> str:
    audit = entry.audit
    parts = [f"{s.name}{'' if s.trusted else ' (not trusted)'} {s.deed}" for s in entry.signers]
    if entry.retain_until:
        parts.append(f"keep until {entry.retain_until} ({entry.lock or 'no'} lock)")
    else:
        parts.append("no retention date")
    start = f"{entry.id}  {audit.finished.date()}  {audit.title}: {entry.outcome_text}"
    return printable("; ".join([start, f"measured: {audit.verdict}", *parts]))
