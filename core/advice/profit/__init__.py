"""Maps of profit: yield × price − costs."""
