"""Run the final fits to the end, in the base deck and each scenario, and combine them."""
