"""The Effective condition: why a buffer that runs may still not do what its author expects."""
