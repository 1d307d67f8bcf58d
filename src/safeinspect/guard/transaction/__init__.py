"""A look as a transaction: what it writes to the program's objects is undone, unless something cannot be.

| Module         | Job                                                                        |
|----------------|----------------------------------------------------------------------------|
| `state`        | the transaction itself: whether it is committed, and what each step does   |
| `plans`        | which instructions of a function matter, and where their operands are      |
| `stepping`     | getting control before those instructions                                  |
| `operations`   | each such instruction as the call that it amounts to                       |
| `calls`        | what a call will do: nothing, write somewhere, or worse                    |
| `precedents`   | remembering what was harmless, for speed                                   |
| `natives`      | telling which native function a callable is                                |
| `writes`       | where a built-in method writes                                             |
| `outside`      | which native calls have an outside effect                                  |
| `ages`         | telling the look's own objects from older ones                             |
| `places`       | reading and putting back what one place in memory holds                    |
| `journal`      | the changes in order, to undo them and to redo them                        |
| `verdicts`     | the two ways in which an operation can be more than the journal can hold   |
"""
