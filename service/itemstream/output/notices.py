"""What a reader must be told about a snapshot, in plain sentences, from its manifest alone."""

from datetime import UTC, datetime
from decimal import ROUND_FLOOR, Context

from itemstream.output.records import Crowd, Manifest


def warnings(manifest: Manifest) -> list[str]:
    return limits(manifest) + crowding(manifest.crowd)


def crowding(crowd: Crowd | None) -> list[str]:
    if crowd is None:
        return []
    return [
        f"{crowd.baskets:,} near-identical baskets take {crowd.itemsets:,} of the top "
        f"{crowd.top_itemsets:,} itemsets, and push others out. They share "
        f"{counted(crowd.size, 'item')}, such as {crowd.label}. If they are a bot's or a standing "
        "order, leave out their items with --exclude, or such baskets with --where or "
        "--max-basket-items."
    ]


def abridgement(manifest: Manifest) -> list[str]:
    """This is no warning: nothing is lost, and there is nothing to do."""
    size = counted(manifest.complete_to_size or 0, "item")
    said = f"Itemsets of more than {size} are listed only if closed. No count is lost."
    return [said] * manifest.abridged


def limits(manifest: Manifest) -> list[str]:
    """Say each way in which the result is less than the whole."""
    said = []
    if not (manifest.complete or manifest.abridged):
        size = manifest.complete_to_size
        reach = (
            f"Every frequent itemset of up to {counted(size, 'item')} is listed; longer ones are "
            "listed only if closed, and give no rules."
            if size
            else "Only closed itemsets are listed, and there are no rules."
        )
        remedy = "lower --top-k or raise" if manifest.top_k else "raise --min-support or"
        said.append(
            f"Partial result: too many itemsets are frequent. {reach} The counts are exact. "
            f"For the whole result, {remedy} --max-itemsets."
        )
    if manifest.maximal_min_count > manifest.min_count:
        said.append(
            "Partial result: closed and maximal itemsets are all known only from a count of "
            f"{manifest.maximal_min_count:,}, not {manifest.min_count:,}."
        )
    if manifest.rules_cut:
        said.append(
            f"Partial result: only the {counted(manifest.rules, 'rule')} of the highest leverage "
            "were kept. For all of them, raise --min-confidence, --min-lift or --max-itemsets."
        )
    if manifest.counts_from is not None:
        said.append(
            f"This view counts from {utc_time(manifest.counts_from)}. When it was added or "
            "changed, the log no longer held all the transactions dated before that."
        )
    if manifest.unlisted_items:
        said.append(
            f"The counts leave out {counted(manifest.unlisted_items, 'item')} for which the "
            f"catalog has no {manifest.level!r}."
        )
    if manifest.input_gaps:
        said.append(
            f"The input has {counted(manifest.input_gaps, 'gap')}: records were lost before they "
            "were read, and are not counted."
        )
    return said


def hint(manifest: Manifest) -> str | None:
    """Say why a result has no itemsets, no pairs or no rules, and what would give some."""
    if not manifest.transactions:
        return "There are no transactions to count."
    if manifest.best_item is None:
        return "Every transaction is empty, so there is nothing to count."
    if manifest.best_item_count < manifest.min_count:
        return _nearest_miss(manifest)
    if not manifest.complete or manifest.max_size == 1 or manifest.rules:
        return None
    if manifest.maximal == manifest.rows:
        return _no_pairs(manifest)
    return (
        f"No rule reaches a confidence of {manifest.min_confidence * 100:g}% with a lift of "
        f"{manifest.min_lift:g}. A lower --min-confidence or --min-lift may find some."
    )


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def utc_time(milliseconds: int) -> str:
    return f"{datetime.fromtimestamp(milliseconds / 1000, UTC):%Y-%m-%d %H:%M:%S} UTC"


def _no_pairs(manifest: Manifest) -> str:
    said = f"No two items are together in {counted(manifest.min_count, 'transaction')}."
    if manifest.min_count == 1:
        return said
    if manifest.top_k:  # --min-count alone would drop the limit on how many are listed.
        flags = f"--top-k {manifest.top_k} --min-count {min(manifest.min_count - 1, 2)}"
        return f"{said} To look for rarer pairs, set only {flags}."
    return f"{said} A lower --min-support or --min-count may find pairs."


def _nearest_miss(manifest: Manifest) -> str:
    count = manifest.best_item_count
    # Rounded down, or the support that is suggested would miss too.
    percentage = Context(3, ROUND_FLOOR).divide(100 * count, manifest.transactions)
    return (
        f"Nothing is frequent: that takes {counted(manifest.min_count, 'transaction')}, and the "
        f"most common item, {manifest.best_item}, is in {count:,} of {manifest.transactions:,}. "
        f"To see it, set only --min-support {percentage:f}% or only --min-count {count}."
    )
