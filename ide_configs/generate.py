"""Write the files in this folder from the code behind `safeinspect setup`: python ide_configs/generate.py"""

import json
from pathlib import Path

from safeinspect.cli.setup import pycharm, sitecustomize, vscode

# From a project to a clone of safeinspect beside it.
BOOTSTRAP = "../safeinspect/src/safeinspect/bootstrap"
SOURCE = "/path/to/safeinspect/src"

ATTACH = {
    "name": "Python: attach (safeinspect)",
    "type": "debugpy",
    "request": "attach",
    "connect": {"host": "127.0.0.1", "port": 5678},
}

NEOVIM = """\
local dap = require("dap")

-- nvim-dap-python defines this adapter, unless you have one.
dap.adapters.python = dap.adapters.python
  or {{ type = "executable", command = "python3", args = {{ "-m", "debugpy.adapter" }} }}

dap.configurations.python = dap.configurations.python or {{}}
table.insert(dap.configurations.python, {{
  name = "{name}",
  type = "python",
  request = "launch",
  program = "${{file}}",
  console = "integratedTerminal",
  env = {{ PYTHONPATH = "${{workspaceFolder}}/{bootstrap}" }},
}})
"""

DAPE = """\
;; dape's own debugpy entry listens on every interface, so this one names 127.0.0.1.
((python-base-mode
  . ((dape-command
      . (debugpy
         command-args ("-m" "debugpy.adapter" "--host" "127.0.0.1" "--port" :autoport)
         :env (:PYTHONPATH "{bootstrap}"))))))
"""

PYDEV = """\
<?xml version="1.0" encoding="UTF-8" standalone="no"?>
<?eclipse-pydev version="1.0"?>
<pydev_project>
    <pydev_property name="org.python.pydev.PYTHON_PROJECT_INTERPRETER">Default</pydev_property>
    <pydev_property name="org.python.pydev.PYTHON_PROJECT_VERSION">python interpreter</pydev_property>
    <pydev_pathproperty name="org.python.pydev.PROJECT_SOURCE_PATH">
        <path>/${{PROJECT_DIR_NAME}}</path>
    </pydev_pathproperty>
    <pydev_pathproperty name="org.python.pydev.PROJECT_EXTERNAL_SOURCE_PATH">
        <path>{source}/safeinspect/bootstrap</path>
    </pydev_pathproperty>
</pydev_project>
"""


def files() -> dict[str, str]:
    """The text of each file, by its path in this folder."""
    in_workspace = f"${{workspaceFolder}}/{BOOTSTRAP}"
    launch = vscode.launch_entry(in_workspace)
    zed = {
        "label": launch["name"],
        "adapter": "Debugpy",
        "request": "launch",
        "program": "$ZED_FILE",
        "cwd": "$ZED_WORKTREE_ROOT",
        "env": {"PYTHONPATH": f"$ZED_WORKTREE_ROOT/{BOOTSTRAP}"},
    }
    entries = [launch, vscode.pytest_entry(in_workspace), ATTACH]
    return {
        "vscode/launch.json": _json({"version": "0.2.0", "configurations": entries}),
        "pycharm/safeinspect.run.xml.sample": pycharm.templates(
            pycharm.TEMPLATE_KINDS, "project", f"$PROJECT_DIR$/{BOOTSTRAP}"
        ),
        "pydev/pydevproject.xml": PYDEV.format(source=SOURCE),
        "neovim/dap.lua": NEOVIM.format(name=launch["name"], bootstrap=BOOTSTRAP),
        "zed/debug.json": _json([zed]),
        "emacs/dir-locals.el": DAPE.format(bootstrap=BOOTSTRAP),
        "sitecustomize/sitecustomize.py": sitecustomize.with_block(None, SOURCE),
    }


def _json(value: object) -> str:
    return json.dumps(value, indent=4) + "\n"


if __name__ == "__main__":
    for name, text in files().items():
        path = Path(__file__).parent / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode())
