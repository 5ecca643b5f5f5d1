"""Count any pattern, by binding its nodes one at a time from its last edge backwards."""
