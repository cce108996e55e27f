"""Checks turnseal against the newest release of each client."""
