"""Turns an installed debugpy into an imitation of PyCharm's fork of it, which no package has.

    python build.py ENVIRONMENT

The fork's source is in JetBrains/intellij-community, under python/helpers/debugpy. Each way in which it treats a value
differently is an edit below, or a file under `added/`. The IDE's switches are environment variables here:
`CONSOLE_USES_IPYTHON=True` for the IPython console, and `PYDEVD_LOAD_VALUES_ON_DEMAND=True`.
"""

import compileall
import shutil
import sys
from pathlib import Path

ADDED = Path(__file__).with_name("added")

# For each file of pydevd: pieces of its text, and what takes their place.
EDITS = {
    "_pydevd_bundle/pydevd_utils.py": {
        '"special variables"': '"Special Variables"',
        '"protected variables"': '"Protected Attributes"',
        '"function variables"': '"Function Variables"',
        '"class variables"': '"Class Variables"',
    },
    "_pydevd_bundle/pydevd_resolver.py": {
        "from io import StringIO": "from io import StringIO; from _pydevd_bundle.custom import pydevd_probes",
        # Routines, classes and modules are all special. A module is so whatever its name.
        "return DAPGrouper.SCOPE_FUNCTION_VARS": "return DAPGrouper.SCOPE_SPECIAL_VARS",
        "return DAPGrouper.SCOPE_CLASS_VARS": "return DAPGrouper.SCOPE_SPECIAL_VARS",
        '    if attr_name.startswith("__") and attr_name.endswith("__"):': (
            '    if attr_name[:2] == attr_name[-2:] == "__" or inspect.ismodule(attr_value):'
        ),
        # Members keep the order of their definition, and each getter runs twice.
        "names = dir(var)": "names = pydevd_probes.unsorted_names(var)",
        "lst = sorted(dct.items(), key=lambda tup: sorted_attributes_key(tup[0]))": "lst = [*dct.items()]",
        "                        attr = getattr(var, name)\n": (
            "                        if not hasattr(var, name):\n"
            "                            continue\n"
            "                        attr = getattr(var, name)\n"
        ),
    },
    "_pydevd_bundle/pydevd_suspended_frames.py": {
        "from typing import Optional": "from typing import Optional; from _pydevd_bundle.custom import pydevd_probes",
        "children_variables.sort(key=sorted_variables_key)": "pass",
        # The code that asks about loading on demand could not be read, so its place here is a guess.
        "self.value, to_string=safe_repr, context=context": (
            "self.value, not (context is None and pydevd_probes.waits_for_demand(self.value)), safe_repr, context"
        ),
        "        attributes = []\n": (
            "        attributes = pydevd_probes.type_hints(self.value, _type_qualifier, type_name)\n"
        ),
        "        name = self.name\n": (
            "        attributes += pydevd_probes.size_hints(self.value)\n        name = self.name\n"
        ),
    },
    "_pydevd_bundle/pydevd_constants.py": {'"__pydevd_value_async"': '"__pydevd_value_on_demand"'},
    "_pydevd_bundle/pydevd_comm.py": {
        "\n_global_frame = None": "\n_global_frame = None; from _pydevd_bundle.custom import pydevd_ipython_console",
        # The console has a context of its own, in which None is a result like any other.
        "    context = arguments.context\n": (
            '    from_console = arguments.context == "pydevConsole"\n'
            '    context = "repl" if from_console else arguments.context\n'
        ),
        'if context == "repl" and eval_result is None:': (
            'if context == "repl" and eval_result is None and not from_console:'
        ),
        "            eval_result = pydevd_vars.evaluate_expression(py_db, frame, expression, is_exec=False)\n": (
            "            if from_console and pydevd_ipython_console.ENABLED:\n"
            "                try:\n"
            "                    if pydevd_ipython_console.run_cell(frame, expression) is not None:\n"
            '                        return _evaluate_response(py_db, request, result="")\n'
            "                except (Exception, KeyboardInterrupt):\n"
            "                    return _evaluate_response_return_exception(py_db, request, *sys.exc_info())\n"
            "            eval_result = pydevd_vars.evaluate_expression(py_db, frame, expression, is_exec=False)\n"
        ),
    },
    "pydevd_plugins/extensions/types/pydevd_plugin_pandas_types.py": {
        "import sys\n": "import sys\nfrom _pydevd_bundle.custom.pydevd_text import text_of\n",
        '"T": "<transposed dataframe -- debugger:skipped eval>",': "",
        "with customize_pandas_options():\n            return repr(df)": "return text_of(df)",
        "with customize_pandas_options():\n            return repr(series)": "return text_of(series)",
    },
}


def build(environment):
    """It can be run again, and writes only what has changed."""
    (pydevd,) = environment.glob("[Ll]ib/**/site-packages/debugpy/_vendored/pydevd")
    for name, edits in EDITS.items():
        stock = pydevd / f"{name}.stock"
        if not stock.exists():
            shutil.copyfile(pydevd / name, stock)
        source = stock.read_text(encoding="utf-8")
        for old, new in edits.items():
            if old not in source:
                raise LookupError(f"this debugpy's {name} has no {old!r}")
            source = source.replace(old, new)
        _write(pydevd / name, source)
    for path in ADDED.rglob("*.py"):
        _write(pydevd / path.relative_to(ADDED), path.read_text(encoding="utf-8"))


def _write(path, source):
    if not path.exists() or path.read_text(encoding="utf-8") != source:
        path.parent.mkdir(exist_ok=True)
        path.unlink(missing_ok=True)  # It may be a hard link into the installer's cache.
        path.write_text(source, encoding="utf-8")
        compileall.compile_file(path, quiet=1, force=True)


if __name__ == "__main__":
    build(Path(sys.argv[1]))
