"""`make bench`: what a governed turn costs."""
