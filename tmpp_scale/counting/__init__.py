"""From edges in time order to counts: the kernels, the plans over them, and the sum."""
