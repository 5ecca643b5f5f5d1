"""Score events as they come, with ids and times as users have them."""
