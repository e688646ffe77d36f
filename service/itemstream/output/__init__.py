"""What readers get: reports, their manifests and rows."""
