"""The pipeline around a file format, written once: shard, order, decode, reject, mix and batch."""
