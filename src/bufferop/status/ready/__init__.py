"""The Ready condition: why a group does not have its target running."""
