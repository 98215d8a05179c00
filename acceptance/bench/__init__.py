"""Benchmarks beside Terraform and OpenTofu. `acceptance/bench/run` starts them."""
