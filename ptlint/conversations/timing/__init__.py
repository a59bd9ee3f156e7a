"""What runs again, or changes, while one history lives."""
