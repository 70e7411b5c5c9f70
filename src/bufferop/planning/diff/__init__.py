"""Which pods and CapacityBuffers are created and deleted."""
