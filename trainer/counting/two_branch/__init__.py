"""The paper's two-branch network, which names a count from one step's raw maps."""
