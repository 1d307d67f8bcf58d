"""Makes stock debugpy behave as PyCharm's fork of it does, which no package has.

The fork makes nearly all text with one plugin, asks each value for its shape and dtype, and gives what is typed in its
console to IPython.
"""

import reprlib
import sys
import types

from _pydevd_bundle import pydevd_comm, pydevd_save_locals, pydevd_suspended_frames
from _pydevd_bundle.pydevd_extension_api import StrPresentationProvider

ITEMS_READ = 256


class TextOfAnything(StrPresentationProvider):
    def can_provide(self, cls, name):
        return True

    def get_str(self, value):
        abridged = reprlib.Repr()
        abridged.maxlist = abridged.maxother = abridged.maxstring = ITEMS_READ
        return abridged.repr(value)


def with_shape(variable, *arguments, stock=pydevd_suspended_frames._AbstractVariable.get_var_data, **keywords):
    data, value, found = stock(variable, *arguments, **keywords), variable.value, []
    if hasattr(type(value), "shape"):
        found.append(f"shape: {value.shape}")
    elif hasattr(type(value), "__len__") and not isinstance(value, (str, type)):
        found.append(f"shape: {len(value)}")
    if hasattr(type(value), "dtype"):
        found.append(f"dtype: {value.dtype}")
    if found:
        data.setdefault("presentationHint", {}).setdefault("attributes", []).extend(found)
    return data


def run_cell(frame, code):
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    before = {**frame.f_globals, **frame.f_locals}
    shell.user_ns.update(before)
    shell.run_cell(code, store_history=True)
    pydevd_save_locals.update_globals_and_locals({name: shell.user_ns[name] for name in before}, before, frame)
    return False


def evaluate(debugger, request, thread_id, stock=pydevd_comm.internal_evaluate_expression_json):
    if request.arguments.context != "pydevConsole":
        return stock(debugger, request, thread_id)
    console.run_cell(debugger.find_frame(thread_id, request.arguments.frameId), request.arguments.expression)
    return pydevd_comm._evaluate_response(debugger, request, result="")


console = types.ModuleType("_pydevd_bundle.custom.pydevd_ipython_console")
console.run_cell = run_cell
sys.modules[console.__name__] = console
pydevd_suspended_frames._AbstractVariable.get_var_data = with_shape
for module in list(sys.modules.values()):
    if module.__name__.startswith("_pydevd_bundle") and hasattr(module, "internal_evaluate_expression_json"):
        module.internal_evaluate_expression_json = evaluate
