"""From files and frames to coded edges in time order."""
