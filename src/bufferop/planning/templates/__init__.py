"""What a placeholder looks like, and whether it is safe."""
