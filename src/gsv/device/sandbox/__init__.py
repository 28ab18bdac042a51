"""Commands that run first, over an overlay of the folder, and are judged afterwards by what they changed."""
