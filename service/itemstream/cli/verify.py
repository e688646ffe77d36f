"""`itemstream verify`: recounts the newest snapshot from the log."""

from itemstream.settings.base import SettingsGroup
from itemstream.settings.kafka import KafkaSettings
from itemstream.settings.scope import ScopeChoice

_DIFFERENCES_SHOWN = 20


class Options(SettingsGroup):
    kafka: KafkaSettings
    choice: ScopeChoice


def run(options: Options) -> int:
    from itemstream.client.connection import plain_errors
    from itemstream.output.notices import counted, limits
    from itemstream.tools.reader import Reader
    from itemstream.tools.verify.snapshots import verify

    status = 0
    with plain_errors(options.kafka), Reader(options.kafka) as reader:
        for manifest, differences in verify(reader, options.choice.scope):
            which = f"Snapshot {manifest.snapshot_id} of the scope {manifest.scope!r}"
            if differences:
                status = 1
                lines = [f"{which} has {counted(len(differences), 'difference')} from the log:"]
                lines += differences[:_DIFFERENCES_SHOWN]
            else:
                lines = [
                    f"{which} matches the log: {counted(manifest.transactions, 'transaction')}, "
                    f"{counted(manifest.rows, 'itemset')}, {counted(manifest.rules, 'rule')}.",
                    *limits(manifest),
                ]
            print("\n  ".join(lines), flush=True)
    return status
