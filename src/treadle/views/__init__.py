"""What a person or a program sees. Every view is made from the journal's records."""
