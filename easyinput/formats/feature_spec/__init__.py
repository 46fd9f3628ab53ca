"""The sources of an NVIDIA feature spec, whose chunks hold different columns of the same rows."""
