"""`bufferop reserve`: room for one launch."""
