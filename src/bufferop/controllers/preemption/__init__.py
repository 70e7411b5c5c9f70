"""Giving way to real pods. It writes no pods: it publishes which placeholders are to go."""
