"""A report's figures: `catalogue` lists them, `plots` draws their panels, and `rendering` makes files."""
