"""The first steps: `gsv setup`, and `gsv import`, which is one of them."""
