"""From open tables to runs of checked edges, and from those to one stream."""
