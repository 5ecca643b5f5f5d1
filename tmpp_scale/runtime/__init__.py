"""What every job needs: compiled kernels, tasks, a memory budget, scratch space and stores."""
