"""The experiments of the Pre-FUT and Set-Checking papers, against their own baselines.

Both sides take the same lists of strings, and their results are compared after every timed batch.
itemstream's side is a plain `Miner` that is given only the threshold. Its times include all its
work: the trie, the lattice and history on disk. So the ratios show its departures from the papers
as much as their own ideas.
"""

import argparse
import gc
import time
from fractions import Fraction
from functools import partial
from math import ceil
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator, StrMethodFormatter

from itemstream import Miner
from itemstream.demo.quest import generate
from itemstream.settings.quest import QuestSettings
from tests.benchmarks.hash_tree import PreLarge
from tests.benchmarks.instant import Instant
from tests.benchmarks.workloads import fresh, in_batches, resampled
from tests.support.datasets import fimi

PLOTS = Path(__file__).parents[2] / "docs" / "plots"
OURS = "itemstream"
HASH_TREE = "hash tree, as published"
KEPT_TREES = "hash tree, kept between rescans"
INSTANT = "INSTANT"
STYLES = {
    OURS: {"color": "#0072b2", "marker": "o", "linewidth": 2, "zorder": 3},
    HASH_TREE: {"color": "#d55e00", "marker": "s"},
    KEPT_TREES: {"color": "#777777", "marker": "^", "linestyle": "--"},
    INSTANT: {"color": "#d55e00", "marker": "s"},
}
KOSARAK = Fraction(2, 100), Fraction(1, 100)  # S_u, and the baseline's S_l.
T40I10 = Fraction(5, 100), Fraction(2, 100)
SUPPORTS = [Fraction(tenths, 1000) for tenths in (2, 4, 6, 8, 10)]


def quest(**settings):
    model = QuestSettings(**settings)
    names = list(map(str, range(model.items)))
    return [basket for rows in generate(model) for basket in rows.named(names)]


def race(contenders, history, batches, repeats, update_size=None):
    """Give each contender's milliseconds for each batch, the least of several runs.

    A contender is a way to make a miner and a way to read its result. The least time also leaves
    out the first run's compiling. A batch is one update, unless `update_size` divides it.
    """
    times, results = {name: [] for name in contenders}, []
    gc.collect()
    gc.freeze()
    for _ in range(repeats):
        for name, (make, read) in contenders.items():
            miner, run, found = make(), [], []
            miner.update(history)
            for batch in map(fresh, batches):
                updates = list(in_batches(batch, update_size or len(batch)))
                start = time.perf_counter()
                for update in updates:
                    miner.update(update)
                run.append(1e3 * (time.perf_counter() - start))
                found.append(read(miner))
            results = results or found
            assert found == results, f"{name} and {OURS} disagree"
            times[name].append(run)
    gc.unfreeze()
    return {name: np.min(runs, axis=0) for name, runs in times.items()}, len(results[-1])


def pre_fut(axes, title, baskets, thresholds, history, batch_size, repeats):
    upper, lower = thresholds
    contenders = {
        OURS: (partial(Miner, upper), lambda m: m.snapshot().frequent),
        HASH_TREE: (partial(PreLarge, upper, lower), PreLarge.frequent),
        KEPT_TREES: (partial(PreLarge, upper, lower, keep_trees=True), PreLarge.frequent),
    }
    batches = list(in_batches(baskets[history : history + 10 * batch_size], batch_size))
    times, found = race(contenders, baskets[:history], batches, repeats)
    method = (
        f"{history:,} + 10 batches of {batch_size:,}, "
        f"at {float(upper):.0%} (hash trees' S_l {float(lower):.0%})"
    )
    print(f"{title}; {method}: {found:,} frequent sets, equal on all sides")
    ours = times[OURS]
    for name, run in times.items():
        mean, median = run.mean(), np.median(run)
        ratios = f": {mean / ours.mean():.2f} and {median / np.median(ours):.2f} times {OURS}'s"
        print(f"  {name}: mean {mean:.2f} ms, median {median:.2f} ms" + ratios * (name != OURS))
    draw(axes, f"{title}\n{method}", "Batch", range(1, 11), times)


def set_checking(axes, title, label, points, repeats):
    """At each (x, baskets, support), build all but 1,000 baskets, then add those one by one."""
    print(title.replace("\n", "; "))
    times = {OURS: [], INSTANT: []}
    for _, baskets, support in points:
        count = ceil(support * len(baskets))
        contenders = {
            OURS: (partial(Miner, min_count=count), lambda m: set(m.snapshot().maximal)),
            INSTANT: (partial(Instant, count), Instant.maximal),
        }
        took, found = race(contenders, baskets[:-1000], [baskets[-1000:]], repeats, update_size=1)
        [ours], [theirs] = took[OURS], took[INSTANT]
        times[OURS].append(ours)
        times[INSTANT].append(theirs)
        print(
            f"  {len(baskets):,} at {float(support):.1%}: {found:,} maximal sets on both sides; "
            f"{OURS} {ours:.2f} ms, {INSTANT} {theirs:.2f} ms, {theirs / ours:.2f} times as long"
        )
    draw(axes, title, label, [x for x, _, _ in points], times)


def draw(axes, title, label, places, times):
    for name, run in times.items():
        axes.plot(places, run, label=name, markersize=4, **STYLES[name])
    axes.set_title(title, fontsize=10, loc="left")
    axes.set(xlabel=label, xticks=places, ylabel="Milliseconds (log scale)", yscale="log")
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.yaxis.set_minor_locator(NullLocator())
    axes.grid(axis="y", color="#e5e5e5")
    axes.spines[["top", "right"]].set_visible(False)


def save(figure, path):
    handles, names = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, names, loc="outside lower center", ncols=len(names), frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
    print(f"Drew {path}")


def pre_fut_paper(path, scale, repeats):
    figure = Figure((10, 7.4), layout="constrained")
    axes = iter(figure.subplots(2, 2).flat)
    # The prefixes are a tenth of the paper's data, so batches of 100 rescan when the paper's do.
    title = "kosarak, the first 100,000"
    pre_fut(next(axes), title, fimi("kosarak-first100k"), KOSARAK, 90_000, 100, repeats)
    title = "T40I10D100K, the first 10,000"
    pre_fut(next(axes), title, fimi("T40I10D100K-first10k"), T40I10, 9_000, 100, repeats)

    batch = round(1000 * scale)
    baskets = resampled("kosarak-first100k", 910 * batch)
    title = "Generated: kosarak's first 100,000, resampled"
    pre_fut(next(axes), title, baskets, KOSARAK, 900 * batch, batch, repeats)
    baskets = quest(
        transactions=100 * batch, mean_length=40, mean_pattern_length=10, corruption=0.5
    )
    title = "Generated: T40I10 by the Quest model"
    pre_fut(next(axes), title, baskets, T40I10, 90 * batch, batch, repeats)
    save(figure, path)


def set_checking_paper(path, scale, repeats):
    figure = Figure((10, 4), layout="constrained")
    by_support, by_size = figure.subplots(1, 2)
    sizes = [10_000 + round(step * 10_000 * scale) for step in range(5)]
    baskets = quest(
        transactions=sizes[-1],
        mean_length=3,
        max_length=10,
        mean_pattern_length=10,
        max_pattern_length=20,
    )
    points = [(float(100 * support), baskets[:10_000], support) for support in SUPPORTS]
    title = "Generated: T3.MT10.I10.MI20.D10k\nadding the last 1,000, one in each update"
    set_checking(by_support, title, "Minimum support (%)", points, repeats)
    points = [(size / 1000, baskets[:size], SUPPORTS[1]) for size in sizes]
    title = "Generated: T3.MT10.I10.MI20 at 0.4%\nadding the last 1,000, one in each update"
    set_checking(by_size, title, "Transactions (thousands)", points, repeats)
    save(figure, path)


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="Shrinks the generated data.")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--plots", type=Path, default=PLOTS, help="The folder to draw in.")
    options = parser.parse_args(arguments)
    pre_fut_paper(options.plots / "pre-fut.png", options.scale, options.repeats)
    set_checking_paper(options.plots / "set-checking.png", options.scale, options.repeats)


if __name__ == "__main__":
    main(None)
