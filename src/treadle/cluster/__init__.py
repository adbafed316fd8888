"""The executor that runs agents and checks on other machines, through Temporal."""
