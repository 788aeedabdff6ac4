"""What is made of measurements: budgets, comparisons, explanations and the atlas."""
