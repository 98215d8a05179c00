"""Black-box tests of a Terraform-compatible binary. README.md explains how to run them."""
