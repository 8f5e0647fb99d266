"""Principal components regression and partial least squares."""
