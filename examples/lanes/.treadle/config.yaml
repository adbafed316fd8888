agent: simulated
jobs: 2
