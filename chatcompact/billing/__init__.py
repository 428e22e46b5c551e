"""Prices, providers' cache rules, and the policies that replay compares."""
