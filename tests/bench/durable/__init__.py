"""The benchmark of durable tables. See docs/performance.md."""
