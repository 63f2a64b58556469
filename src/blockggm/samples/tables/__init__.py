"""What a table needs before its rows are independent, Gaussian and about the network."""
