local dap = require("dap")

-- nvim-dap-python defines this adapter, unless you have one.
dap.adapters.python = dap.adapters.python
  or { type = "executable", command = "python3", args = { "-m", "debugpy.adapter" } }

dap.configurations.python = dap.configurations.python or {}
table.insert(dap.configurations.python, {
  name = "Python: current file (safeinspect)",
  type = "python",
  request = "launch",
  program = "${file}",
  console = "integratedTerminal",
  env = { PYTHONPATH = "${workspaceFolder}/../safeinspect/src/safeinspect/bootstrap" },
})
