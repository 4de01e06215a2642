"""From what an autopilot reports to one record of where the camera was."""
