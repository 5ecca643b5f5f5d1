"""Speed and memory targets, each a ratio from one run beside a peer or a baseline."""
