"""What is done to turns that were already sent."""
