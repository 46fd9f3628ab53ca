"""The graph decoder: stock TensorFlow ops. Exports use it, and it defines what the compiled one must give."""
