"""Questions about an object or a scene, from a lake or from a file."""
