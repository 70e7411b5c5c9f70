"""The rules that say how many placeholders a group wants, one to a file.

No default rule counts a node that holds only placeholders. The size would then grow with the
nodes that it causes.
"""
