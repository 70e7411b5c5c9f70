"""Which groups a config has."""
