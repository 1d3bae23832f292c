"""What each public call would cost on a cluster, counted on one machine."""
