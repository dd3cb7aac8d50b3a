"""Stage outputs by content key, manifests and publishing."""
