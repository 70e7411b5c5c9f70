"""Keeping each config's placeholders and its status."""
