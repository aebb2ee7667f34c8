"""The search. Only this package imports Ray and Optuna."""
