"""How each kind of file is cut into splits and read into `Records`. A format knows nothing of features."""
