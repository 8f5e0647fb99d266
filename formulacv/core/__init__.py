"""What every model and every kind of resampling share: the contract, plans, costs, the loop."""
