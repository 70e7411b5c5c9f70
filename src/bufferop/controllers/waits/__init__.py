"""Telling why real pods wait."""
