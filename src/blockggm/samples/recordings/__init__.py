"""From recordings to each one's correlations or coherencies."""
