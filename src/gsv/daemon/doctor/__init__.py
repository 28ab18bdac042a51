"""What `gsv doctor` checks. The checks of the host need no kernel."""
