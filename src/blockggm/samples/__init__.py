"""From checked data to the evidence that every model, test and resample works on."""
