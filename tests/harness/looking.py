"""Looking around as a curious user does."""


def walk(client, rows, depth=2, skip=lambda row: False, path=()):
    """Expand rows `depth` levels down, clicking nothing, and return {path of names: row} in the pane's order."""
    seen = {}
    for row in rows:
        here = (*path, row.name)
        seen[here] = row
        if depth and row.expandable and not row.lazy and not skip(row):
            seen.update(walk(client, client.children(row), depth - 1, skip, here))
    return seen
