"""Pairing reference events with detected ones: first as many hits as can be, then as many substitutions.

This is a rank-maximal matching with two ranks (Irving et al. 2006). It takes two maximum matchings, whose
time is close to linear, where one weighted matching takes time in the square of the events.
"""

import numpy as np


def count_matches(
    rows: np.ndarray, columns: np.ndarray, preferred: np.ndarray, shape: tuple[int, int]
) -> tuple[np.ndarray, int]:
    """Match the two sides of a graph, which has an edge from each of `rows` to each of `columns`.

    The three arrays are ``(edges,)``, and `shape` counts the rows and the columns.

    Returns
    -------
    Which rows a largest matching of `preferred` edges takes, ``(shape[0],)``; and the most other edges that
    can be added to any such matching.
    """
    partners = _largest_matching(rows[preferred], columns[preferred], shape)
    matched = partners >= 0
    if preferred.all():
        return matched, 0
    owners = np.full(shape[1], -1)
    owners[partners[matched]] = np.flatnonzero(matched)
    spare_row = _spare(rows[preferred], columns[preferred], partners, owners)[rows]
    spare_column = _spare(columns[preferred], rows[preferred], owners, partners)[columns]

    # A preferred edge is in some largest matching unless one end is wanted by a spare vertex and the other is
    # not spare itself. Another edge costs no preferred one only if both its ends are spare.
    wanted_row = np.isin(rows, rows[preferred & spare_column])
    wanted_column = np.isin(columns, columns[preferred & spare_row])
    useful = spare_row | spare_column | ~(wanted_row | wanted_column)
    kept = np.where(preferred, useful, spare_row & spare_column)
    total = (_largest_matching(rows[kept], columns[kept], shape) >= 0).sum()
    return matched, int(total - matched.sum())


def _largest_matching(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Each row's column, or -1."""
    partners = np.full(shape[0], -1)
    alone = (np.bincount(rows)[rows] == 1) & (np.bincount(columns)[columns] == 1)
    if not alone.all():
        from scipy.sparse import csgraph, csr_array  # slow to import

        edges = rows[~alone].astype(np.int32), columns[~alone].astype(np.int32)
        graph = csr_array((np.ones(len(edges[0]), dtype=bool), edges), shape)
        partners = csgraph.maximum_bipartite_matching(graph, perm_type="column")
    partners[rows[alone]] = columns[alone]
    return partners


def _spare(ours: np.ndarray, theirs: np.ndarray, partners: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Which vertices of our side some largest matching leaves out.

    They are those that this one leaves out, and any whose partner a spare vertex could take over.
    """
    free, displaced = partners < 0, owners[theirs]
    if not free[ours].any():
        return free
    from scipy.sparse import csgraph, csr_array

    root = len(partners)  # one more vertex, which leads to all the free ones
    starts = np.r_[ours[displaced >= 0], np.full(free.sum(), root)].astype(np.int32)
    ends = np.r_[displaced[displaced >= 0], np.flatnonzero(free)].astype(np.int32)
    graph = csr_array((np.ones(len(starts)), (starts, ends)), (root + 1, root + 1))
    spare = np.zeros(root + 1, dtype=bool)
    spare[csgraph.breadth_first_order(graph, root, return_predecessors=False)] = True
    return spare[:root]
