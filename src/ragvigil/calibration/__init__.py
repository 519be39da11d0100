"""A judge against people's labels of faithfulness."""
