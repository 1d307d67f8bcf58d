"""Reading values safely. Nothing in here imports a debugger."""
