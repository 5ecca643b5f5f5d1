"""From coded edges to counts: the plan, the kernels and the sum."""
