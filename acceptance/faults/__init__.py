"""Fault injection: signals, outages, full disks and invalid input. Terraform and OpenTofu fail many of these tests."""
