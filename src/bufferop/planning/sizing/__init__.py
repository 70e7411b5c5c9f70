"""How many placeholders each group may have: its rule's size, under caps and cooldowns."""
