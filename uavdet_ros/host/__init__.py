"""What this computer is: its board, power mode and limits."""
