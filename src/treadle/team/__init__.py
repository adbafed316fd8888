"""What is built on runs: roles, discovery, named workers, queues, reviews and workspaces."""
