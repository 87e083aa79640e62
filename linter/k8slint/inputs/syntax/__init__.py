"""From text to objects, and from their fields back to lines."""
