"""What follows from an inventory: totals, risk, change and exposure."""
