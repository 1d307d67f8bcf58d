"""Running the program's code in the program itself, and stopping it before it does harm. `runner` is the way in.

The guard serves where no copy of the process can be made. It runs a getter on the paused thread, under trace hooks
that can raise `Abort` into it. That is easy for an endless recursion, which would have ended in an exception anyway.
Anything else may be stopped only while all that it has done can be undone, which is the job of `transaction`.

| Module         | Job                                                                                    |
|----------------|----------------------------------------------------------------------------------------|
| `runner`       | calling a function under one of the monitors                                           |
| `recursion`    | the monitor that only ends endless recursion                                           |
| `last_resort`  | the same for a request that is left to the debugger's own code                         |
| `look_monitor` | the monitor of a look, which also keeps its limits and drives its transaction          |
| `depth`        | how much deeper the thread may go; `stack` measures its C stack                        |
| `overtime`     | choosing a safe place to stop a look that is past a limit                              |
| `watchdog`     | watching the time and memory of a look that runs without hooks                         |
| `waits`        | sleeps and locks, and whether a wait can end; `threads` surveys the other threads      |
| `known_calls`  | the Python functions that are refused, or left unwatched, because of what they are     |
| `lazy`         | the libraries' values that do real work when they are looked at                        |
| `crashes`      | native crashes                                                                         |
"""
