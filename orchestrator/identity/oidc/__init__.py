"""Company sign-in, by OpenID Connect."""
