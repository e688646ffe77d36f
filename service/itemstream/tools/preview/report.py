"""Says what the given flags make of a sample and, if that is little, what others would."""

from collections.abc import Iterator
from datetime import datetime

from itemstream.input.diagnosis import RecordCounts
from itemstream.input.documents import brief
from itemstream.input.extraction import Extraction
from itemstream.input.files.questions import flag
from itemstream.input.files.report import counted
from itemstream.input.hints import IdHints
from itemstream.input.record_hints import RecordHints
from itemstream.settings.input import InputSettings
from itemstream.settings.items import ItemSettings
from itemstream.tools.preview.guessing import (
    Flags,
    as_flags,
    as_settings,
    guess,
    role_of,
    shared_by,
)
from itemstream.tools.preview.survey import Survey, survey
from itemstream.tools.preview.trial import Basket, Sample

_BASKETS_SHOWN = 10
_ITEMS_SHOWN = 12
_PATHS_SHOWN = 40
_FILTERS = "where", "item_where", "cancel_where", "ignore_where"


def report(
    sample: Sample, settings: InputSettings, items: ItemSettings, *, with_paths: bool
) -> Iterator[str]:
    extraction = sample.extract(settings)
    baskets = sample.baskets(extraction, items)
    counts = RecordCounts(settings)
    counts.add(sample.values, sample.keys, extraction)
    if counts.filtered or counts.rejected:
        yield counts.explain("\n  ")
    if hint := IdHints().observe(extraction.events):
        yield hint
    yield from RecordHints(settings).observe(extraction)
    yield from _baskets("The given flags", baskets, extraction, settings)
    found = survey(sample)
    if scope := shared_by(found, sample, settings):
        yield (
            f"One basket has records with several values of {scope!r}. If those are different "
            f"sales, add {_written({'scope_path': [scope]})}."
        )
    is_misread = 2 * len(extraction.rejections) > len(sample.records)
    if not (with_paths or hint or is_misread or all(len(one.items) < 2 for one in baskets)):
        return
    if found.values:
        yield from _paths(found)
    given = as_flags(settings)
    if hint:  # It is about the ids.
        given.pop("id_path", None)
    if (guessed := guess(found, sample, given)) is None:
        return
    others = as_settings(guessed.flags)
    is_alike = (others.items_path, others.basket_path) == (
        settings.items_path,
        settings.basket_path,
    )
    if hint or is_misread or not is_alike:
        yield f"\nThese flags may fit:\n  {_written(guessed.flags)}"
        if left_out := {key: given[key] for key in _FILTERS if key in given.keys() - guessed.flags}:
            yield f"They leave out {_written(left_out)}, which did not fit them."
        yield from (f"Not every record fits {_written(one)}. {why}" for one, why in guessed.doubts)
        extraction = sample.extract(others)
        yield from _baskets("They", sample.baskets(extraction, items), extraction, others)


def _written(flags: Flags) -> str:
    return " ".join(flag(key.replace("_", "-"), path) for key in flags for path in flags[key])


def _baskets(
    subject: str, baskets: list[Basket], extraction: Extraction, settings: InputSettings
) -> Iterator[str]:
    events = extraction.events
    if not baskets:
        retractions = 0 if events.retracts is None else int(events.retracts.sum())
        why = f", after {counted(retractions, 'retraction')}" * bool(retractions)
        yield f"\n{subject} make no basket{why}."
        return
    sizes = [len(basket.items) for basket in baskets]
    summary = f"{counted(len(baskets), 'basket')}, with {sum(sizes) / len(sizes):.1f} items each"
    if settings.scope_path:
        summary += f", in {counted(len({basket.scope for basket in baskets}), 'scope')}"
    yield f"\n{subject} make {summary}:"
    labels = events.labels or {}
    for scope, items in baskets[:: -(-len(baskets) // _BASKETS_SHOWN)]:
        shown = [
            brief(item) + (f" ({brief(labels[item])})" if item in labels else "")
            for item in items[:_ITEMS_SHOWN]
        ]
        more = f" and {len(items) - _ITEMS_SHOWN:,} more" * (len(items) > _ITEMS_SHOWN)
        yield f"  {f'{brief(scope)}: ' * bool(settings.scope_path)}[{', '.join(shown)}{more}]"
    times = events.times if events.retracts is None else events.times[~events.retracts]
    first, last = (
        datetime.fromtimestamp(time // 1000, settings.zone).isoformat(" ")
        for time in (int(times.min()), int(times.max()))
    )
    kind = "times" if settings.time_path else "Kafka timestamps"
    yield f"Their {kind} are from {first} to {last}."
    if settings.basket_path:
        yield "A basket may have more lines outside this sample."


def _paths(found: Survey) -> Iterator[str]:
    paths = sorted(found.values, key=lambda path: not role_of(path))
    rows = [("Path", "May be", "Values")]
    for path in paths[:_PATHS_SHOWN]:
        examples = list(dict.fromkeys(map(brief, found.values[path][:50])))
        rows.append((path, role_of(path), ", ".join(examples[: 3 if len(examples[0]) < 20 else 1])))
    width = max(len(path) for path, _, _ in rows)
    yield ""
    yield from (f"{path:{width}}  {role:8}  {values}" for path, role, values in rows)
    if len(paths) > _PATHS_SHOWN:
        yield f"There are {len(paths) - _PATHS_SHOWN:,} more."
