"""Pulling images onto the nodes of placeholders."""
