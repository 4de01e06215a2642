"""What every node needs: its process, clock, topics, QoS and diagnostics."""
