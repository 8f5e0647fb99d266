"""Models of counts and classes, fitted by maximum likelihood."""
