# A peer of the benchmarks. Debian's RocksDB is older, and half as fast.
channels: [conda-forge]
dependencies:
  - rocksdb>=11
