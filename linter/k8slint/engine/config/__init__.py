"""The configuration file, and the settings, rules and kinds that come from it."""
