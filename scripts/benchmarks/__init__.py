"""The parts of `scripts/bench.py`. Each has `measure(bench)`, which yields the title of a table and a row of it."""
