"""Writers, stitchers and conversions."""
