"""The process that starts and supervises the controllers."""
