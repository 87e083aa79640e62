"""Go templates outside charts, which the user's own Helm evaluates."""
