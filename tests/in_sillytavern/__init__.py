"""Tests that share one real SillyTavern and one page in Chromium."""
