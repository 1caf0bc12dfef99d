"""Working out a farm's seasons from its ledger. The same ledger always gives the same seasons."""
