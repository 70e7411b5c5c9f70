"""Watching real pods start, and keeping the accounts."""
