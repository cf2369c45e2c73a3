"""A run's figures per unit (step, iteration or whole run), which the other analyses build on."""
