"""Results for the eye: plots and pages."""
