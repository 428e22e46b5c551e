"""Running `replay`, and showing its report as text, JSON, CSV or a page."""
