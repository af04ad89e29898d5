"""Human evaluation: making a study, serving it to raters, and summing it up."""
