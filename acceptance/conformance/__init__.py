"""Comparisons with results recorded from Terraform and OpenTofu."""
