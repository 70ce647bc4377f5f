"""A seeded ads platform for the demo, the tests and the benchmarks."""
