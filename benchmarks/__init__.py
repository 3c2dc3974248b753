"""Each `bench_<name>` module has a `run()` that returns a `Report`; `python -m benchmarks` writes them up."""
