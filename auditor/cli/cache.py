import click

# By the first part of a scope: what it holds, and whether new weights reuse it.
_KINDS = {
    "captioner": ("Captions", "yes"),
    "scorer": ("Image-text embeddings and the vocabulary", "yes"),
    "embedder": ("Sentence embeddings", "yes"),
    "pixels": ("Pixel measures", "yes"),
    "data check": ("Checks of the images", "yes"),
    "backbone": ("Features of a frozen network", "yes"),
    "outputs": ("Audited models' outputs", "no"),
    "robustness": ("Audited models' outputs for changed pictures", "no"),
    "explanations": ("Audited models' explanations", "no"),
}


@click.command("cache", short_help="Show or clear the cache of results.")
@click.option("--clear", is_flag=True, help="Remove every result. Downloaded models stay.")
def command(clear: bool) -> None:
    """Show what the cache holds, and what of it an audit of new weights reuses.

    AUDITOR_CACHE names its folder, and AUDITOR_CACHE_LIMIT its size limit, such as 2GB.
    """
    from auditor.runtime.store import Store, in_words

    store = Store()
    if clear:
        size = store.size()
        store.clear()
        click.echo(f"Cleared {store.file}, and freed {in_words(max(size - store.size(), 0))}.")
        return
    rows = [
        (*_KINDS.get(kind, (kind.capitalize(), "-")), f"{entries:,}", in_words(size))
        for kind, entries, size in sorted(store.holdings(), key=lambda holding: -holding.size)
    ]
    click.echo(f"{store.file}: {in_words(store.size())} of at most {in_words(store.limit)}")
    if not rows:
        click.echo("It holds no results.")
        return
    width = max(len(row[0]) for row in rows)
    for kind, reused, entries, room in [("Kind", "Serves new weights", "Entries", "Size"), *rows]:
        click.echo(f"{kind:<{width}}  {entries:>10}  {room:>9}  {reused}")
