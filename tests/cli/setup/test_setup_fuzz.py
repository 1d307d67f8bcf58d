import contextlib
import copy
import json
import os
import random
import re

import pytest

from safeinspect.cli.setup import vscode
from safeinspect.cli.setup.plan import UnreadableError

FOLDERS = ["/opt/safeinspect/bootstrap", '/Zoë\'s "new" disk/a\\b/* c/ safeinspect/bootstrap']
STRINGS = ["", "src", "http://x/*y*/", 'q"}],', "é\\", "${env:PYTHONPATH}", f"{os.pathsep}a{os.pathsep}", "\n"]
COMMENTS = ["/* , */", '/*"*/', "/* a\n // b */", "/***/", "// ] } \n", '// "env": {\n', "// /*\n"]


def random_document(rng):
    def some(members):
        return dict(rng.sample(list(members.items()), rng.randint(0, len(members))))

    def entry():
        env = some({"PYTHONPATH": rng.choice(STRINGS), "A": rng.choice(STRINGS)})
        extras = some({"name": rng.choice(STRINGS), "env": env, "args": [1.5, None, {}], "purpose": ["debug-test"]})
        return {
            "type": rng.choice(["debugpy", "python", "node"]),
            "request": rng.choice(["launch", "attach"]),
            **extras,
        }

    return some({"version": "0.2.0", "configurations": [entry() for _ in range(rng.randint(0, 3))], "compounds": []})


def spell(document, rng):
    """Write a document with blanks, comments and trailing commas wherever they are allowed."""
    gaps = ["", "", " ", *rng.choice([[], ["\n", "\n  ", " \n\t"], ["\n    ", *COMMENTS]])]

    def gap():
        return "".join(rng.choices(gaps, k=rng.randint(0, 2)))

    def write(value):
        if isinstance(value, dict):
            brackets, items = "{}", [f'"{key}"{gap()}:{gap()}{write(item)}' for key, item in value.items()]
        elif isinstance(value, list):
            brackets, items = "[]", [write(item) for item in value]
        else:
            return json.dumps(value, ensure_ascii=rng.random() < 0.5)
        comma = "," if items and rng.random() < 0.3 else ""
        return brackets[0] + ",".join(gap() + item + gap() for item in items) + comma + gap() + brackets[1]

    text = rng.choice(["", "\ufeff"]) + gap() + write(document) + gap()
    return text.replace("\n", rng.choice(["\n", "\r\n"]))


def load(text):
    """A second reader, which shares no code with the editor's."""
    for noise in (r"//[^\r\n]*|/\*.*?\*/|\ufeff", r",(?=\s*[\]}])"):
        text = re.sub(rf'("(?:[^"\\]|\\.)*")|{noise}', lambda found: found[1] or " ", text, flags=re.DOTALL)
    return json.loads(text)


def protected(document, folder):
    document = copy.deepcopy(document)
    entries = document.setdefault("configurations", [])
    launched = [entry for entry in entries if entry["type"] != "node" and entry["request"] == "launch"]
    for entry in launched:
        env = entry.setdefault("env", {})
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [folder, env.get("PYTHONPATH")]))
    if all("purpose" in entry for entry in launched):
        entries.append(vscode.launch_entry(folder))
    if not any("purpose" in entry for entry in launched):
        entries.append(vscode.pytest_entry(folder))
    return document


@pytest.mark.parametrize("seed", range(4))
def test_any_valid_file(seed):
    """Setup only inserts, means what it should, is idempotent, and is undone byte for byte."""
    rng = random.Random(seed)
    for _ in range(150):
        document, folder = random_document(rng), rng.choice(FOLDERS)
        before = spell(document, rng)
        after = vscode.add(before, folder)
        remaining = iter(after)
        assert all(character in remaining for character in before), before
        assert load(after) == protected(document, folder), before
        assert vscode.add(after, folder) == after, before
        assert vscode.remove(after) == before


def test_any_damaged_file():
    """A damaged file is refused, or was still valid and is still restored."""
    rng = random.Random(0)
    for _ in range(500):
        text = spell(random_document(rng), rng)
        cut = rng.randrange(len(text))
        damaged = text[:cut] + rng.choice(["", '"', ",", "]", "{", "/*", "//", "\\"]) + text[cut + rng.randint(0, 3) :]
        after = None
        with contextlib.suppress(UnreadableError):
            after = vscode.add(damaged, FOLDERS[0])
        if after is not None:
            load(after)
            assert vscode.remove(after) == damaged
