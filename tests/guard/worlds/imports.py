"""A module runs only once, so what it does with the getter's writes is never done again."""

import importlib
import importlib.util
import sys
import types

from worlds import BaseWorld

STATEMENTS = """
import registering
import registering; w.count += 1
w.registry = {}; import registering
w.registry['builtin'] = 0; import registering
w.setting = 'changed'; import reading
import reading; w.setting = 'changed'
w.setting = 'changed'; w.items.append(importlib.import_module('reading').SETTING)
w.setting = 'changed'; __import__('reading')
w.setting = 'changed'; from package import part
w.setting = 'changed'; importlib.reload(w.loaded)
w.setting = 'changed'; del sys.modules['loaded']; import loaded
w.setting = 'changed'; import loaded
w.setting = 'changed'; w.load_by_path('reading')
w.setting = 'changed'; w.deferred.SETTING
w.setting = 'changed'; import failing
w.setting = 'changed'; import absent
w.plugin()
"""
READING = "SETTING = world.setting"
SOURCES = {
    "registering": "world.registry['plugin'] = len(world.registry)",
    "reading": READING,
    "loaded": READING,
    "deferred": READING,
    "package/__init__": "",
    "package/part": READING,
    "failing": "world.registry['failing'] = world.setting; raise ImportError",
}
MODULES = [path.replace("/__init__", "").replace("/", ".") for path in SOURCES]


def write_modules(folder):
    (folder / "package").mkdir()
    for path, source in SOURCES.items():
        (folder / f"{path}.py").write_text(f"from host import world\nworld.executed.append(__name__)\n{source}\n")
    importlib.invalidate_caches()


class World(BaseWorld):
    def __init__(self, folder):
        super().__init__(folder)
        self.registry, self.setting, self.executed, self.has_plugin = {}, "original", [], False
        if not (folder / "package").exists():
            write_modules(folder)
        sys.path.insert(0, str(folder))
        self.cleanup.callback(self.forget_modules)
        host = sys.modules["host"] = types.ModuleType("host")
        host.world = self
        self.loaded = importlib.import_module("loaded")
        # This module is executed when one of its attributes is first read.
        spec = importlib.util.find_spec("deferred")
        spec.loader = importlib.util.LazyLoader(spec.loader)
        self.deferred = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(self.deferred)

    def forget_modules(self):
        sys.path.remove(str(self.folder))
        for name in ("host", *MODULES):
            sys.modules.pop(name, None)

    def load_by_path(self, name):
        spec = importlib.util.spec_from_file_location(name, f"{self.folder}/{name}.py")
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)

    def plugin(self):
        if not self.has_plugin:
            importlib.import_module("registering")
            self.has_plugin = True

    def observe(self):
        return {
            **super().observe(),
            "stored": (self.registry, self.setting, self.has_plugin),
            "executed": list(self.executed),
            "modules": {name: getattr(sys.modules[name], "SETTING", None) for name in MODULES if name in sys.modules},
            "deferred": self.deferred.SETTING,
        }
