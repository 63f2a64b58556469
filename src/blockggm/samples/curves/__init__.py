"""From curves to the scores of their functional principal components."""
