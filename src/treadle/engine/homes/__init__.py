"""Where steps work: the checkout, a worktree, or a lane."""
