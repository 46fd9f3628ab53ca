"""The reading core, written once for all formats: shard, decode, reject, shuffle and batch."""
