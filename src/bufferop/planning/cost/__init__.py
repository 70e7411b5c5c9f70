"""What a buffer adds to the bill, what it would add, and keeping that within a budget."""
