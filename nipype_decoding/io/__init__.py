"""Finding BIDS runs, and naming, writing and reading derivatives."""
