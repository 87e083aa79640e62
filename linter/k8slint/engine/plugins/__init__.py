"""The hooks that plugins implement, and loading them."""
