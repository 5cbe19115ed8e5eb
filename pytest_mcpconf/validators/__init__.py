"""Run and fuzz a descriptor validator under test."""
