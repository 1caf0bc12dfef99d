"""Management zones from the yield maps of one or more seasons."""
