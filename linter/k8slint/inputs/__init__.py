"""From paths to targets: finding, reading and rendering manifests."""
