"""Tools for the tests of the journal: a calendar, the three verifiers, and a forger."""
