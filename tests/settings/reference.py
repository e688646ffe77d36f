"""Writes the tables of docs/settings.md from the code: python -m tests.settings.reference"""

from collections import defaultdict
from pathlib import Path

from itemstream.cli.main import COMMANDS, options_of
from itemstream.settings.fields import settings_of

PAGE = Path(__file__).parents[2] / "docs" / "settings.md"
MARK = "<!-- The rest is written by: .venv/bin/python -m tests.settings.reference -->\n"


def page():
    commands_of = defaultdict(list)
    for command in COMMANDS:
        for setting in settings_of(options_of(command)):
            if setting.kind not in ("argument", "secret"):
                commands_of[setting].append(command)
    sections = defaultdict(list)
    for setting, commands in commands_of.items():
        sections[setting.heading, tuple(commands)].append(setting)
    lines = [PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK]
    for (heading, commands), settings in sections.items():
        users = ", ".join(f"`{name}`" for name in commands)
        users = "every command" if len(commands) == len(COMMANDS) else users
        lines += [f"## {heading}\n", f"For {users}.\n", "| Flag | Default | Meaning |"]
        lines += ["|---|---|---|", *map(row, settings), ""]
    return "\n".join(lines)


def row(setting):
    usage = setting.flag if setting.kind == "switch" else f"{setting.flag} {setting.placeholder}"
    default = "required" if setting.required else f"`{setting.default}`" if setting.default else ""
    meaning = setting.description + (" Repeatable." if setting.kind == "list" else "")
    cells = [f"`{usage}`", default, meaning.replace("*", r"\*").replace("<", r"\<")]
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
