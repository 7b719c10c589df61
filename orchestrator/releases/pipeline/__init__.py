"""Taking a new version of an agent through its checks to all traffic, and back."""
