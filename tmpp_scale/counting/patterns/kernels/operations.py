"""The table that drives the search: a tree of operations, in preorder.

A path from a root to a tip is one pattern, from its last edge to its first. Its nodes are
*variables*, numbered in the order in which they are bound.
"""

import numpy as np

ANCHOR = 0
"""Bind the ends of the last edge."""
EITHER_WAY = 1
"""The same without direction: bind them in one order, then in the other."""
EXTEND = 2
"""Step back along an edge that binds a new node."""
CLOSE = 3
"""Step back along an edge between bound nodes."""
REACH = 4
"""Bind a node through a still earlier edge, because the next one touches no bound node."""
COUNT = 5
"""Count the first edge, between bound nodes. This kind and all later ones are the tips."""
LEAF = 6
"""Count the first edge, to a node that is in no other."""
FAN = 7
"""Count the first three edges, from one node to three such leaves. It may also be a root."""
LIST = 8
"""Write out the instances, once every edge has its frontier."""

NONE = -1
MOST_NODES = 9

# The events of the variable `near`, as source (`side` 0) or target (1), that meet the condition
# of `layer`. If `far` is a variable, only those with it.
LOOKUP = np.dtype([(field, np.int32) for field in ("near", "far", "side", "layer")])
# The level that last placed an edge on a variable, and whether another had done so before.
TOUCH = np.dtype([(field, np.int32) for field in ("level", "inner")])
OPERATION = np.dtype(
    [
        ("kind", np.int32),
        ("next", np.int32),  # its next sibling
        ("parent", np.int32),
        ("bound", np.int32),  # how many variables are bound before it
        ("edge", LOOKUP),
        ("guard", LOOKUP),  # an earlier edge, at bound nodes, that all patterns below need
        ("partner", LOOKUP),  # the same at the new node; for a fan, its two earlier edges
        ("near_touch", TOUCH),
        ("far_touch", TOUCH),
        ("motif", np.int32),
        ("leaf", np.int32),  # its number among the operations of the kind LEAF
        ("columns", np.int32, (MOST_NODES,)),  # of each variable
    ]
)
