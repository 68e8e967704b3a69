"""Compare argusjax with MuJoCo, MJX, MuJoCo Warp and Brax. Run `python -m benchmarks --help`."""
