"""Generated from protos/ by tools/gen_protos."""
