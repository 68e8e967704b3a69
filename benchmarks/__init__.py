"""Compare argusjax with MuJoCo, MJX and Brax. Run `python -m benchmarks --help`."""
