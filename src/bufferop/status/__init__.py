"""What the user is told of a config: conditions, statistics and Events."""
