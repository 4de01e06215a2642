"""Open country, where people in any pose are among things that a detector may take for them."""
